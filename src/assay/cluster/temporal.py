"""All that Temporal sees: for each order, a workflow of one activity that is given the order's id.

So no history grows with the job, and none holds a question or an answer.
"""

import re
from datetime import timedelta

from temporalio import workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig

from assay.core.errors import UsageError
from assay.core.keys import guard, masked

QUEUE = "assay"
ACTIVITY = "assay.answer"
LOCAL = "localhost:7233"
# A question that brings its worker down must not go on to bring down all the others for ever.
MAX_ATTEMPTS = 10


@workflow.defn(name="assay.question", sandboxed=False)
class Delivery:
    """The Temporal workflow that gets one order to a worker."""

    @workflow.run
    async def run(self, order: str, timeout: float) -> str:
        """Returns the name of the worker. One that is silent for `timeout` seconds is given up."""
        worker: str = await workflow.execute_activity(
            ACTIVITY,
            order,
            start_to_close_timeout=timedelta(days=365),
            heartbeat_timeout=timedelta(seconds=timeout),
            retry_policy=RetryPolicy(
                maximum_interval=timedelta(seconds=30), maximum_attempts=MAX_ATTEMPTS
            ),
        )
        return worker


async def connect(address: str | None) -> Client:
    """The namespace, TLS and a key come from Temporal's own variables and settings file."""
    try:
        settings = ClientConfig.load_client_connect_config()
        guard(settings.get("api_key"))
        settings["target_host"] = address = address or settings.get("target_host") or LOCAL
        # It warns at length of each retry and each task taken over, which are routine here.
        logs = TelemetryConfig(logging=LoggingConfig("error"))
        return await Client.connect(**settings, runtime=Runtime(telemetry=logs))
    except (RuntimeError, ValueError) as error:
        cause = masked([str(error), *re.findall(r'message: "([^"]+)"', str(error))][-1])[:300]
        raise UsageError(
            f"Temporal cannot be reached at {address or 'its address'}: {cause}. "
            "Give its HOST:PORT, or start one with: temporal server start-dev"
        ) from None
