"""Choose where spans go: to the program's own OpenTelemetry set-up, to OTLP, or nowhere."""

import asyncio
import functools
import os
import sys
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from assay.core.errors import missing_extra
from assay.core.log import logger
from assay.runtime.settings import variable

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.trace import Tracer

# A collector that is down may delay the end of a run by this long, and no longer.
FLUSH_SECONDS = 2


@asynccontextmanager
async def tracing() -> AsyncIterator["Tracer | None"]:
    if "opentelemetry.trace" in sys.modules:
        from opentelemetry import trace

        if not isinstance(theirs := trace.get_tracer_provider(), trace.ProxyTracerProvider):
            yield theirs.get_tracer("assay")
            return
    asked = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or variable(
        "OTEL_EXPORTER_OTLP_ENDPOINT"
    )
    settings = frozenset(item for item in os.environ.items() if item[0].startswith("OTEL_"))
    ours = _exporting(settings) if asked and variable("OTEL_TRACES_EXPORTER") != "none" else None
    try:
        yield ours.get_tracer("assay") if ours else None
    finally:
        if ours:
            await _flush(ours)


@functools.cache
def _exporting(settings: frozenset[tuple[str, str]]) -> "TracerProvider | None":
    """The library reads the `settings` itself. These are often set machine-wide, so never fail."""
    protocol = variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or variable(
        "OTEL_EXPORTER_OTLP_PROTOCOL"
    )
    if protocol == "grpc":
        logger.warning("No spans are exported: set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf.")
        return None
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        logger.warning("%s", missing_extra("Exporting spans", "otel"))
        return None
    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = Resource.create({"service.name": "assay"})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)  # each run flushes
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider


async def _flush(provider: "TracerProvider") -> None:
    done: Future[bool] = Future()
    done.set_running_or_notify_cancel()
    # A daemon, because the exporter's own retries must not hold up the end of the process.
    threading.Thread(target=lambda: done.set_result(provider.force_flush()), daemon=True).start()
    await asyncio.wait([asyncio.wrap_future(done)], timeout=FLUSH_SECONDS)
