import re
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from served import Served


@pytest.fixture
def serve(server):
    server.respond = lambda body: "Answer: 42"
    with ExitStack() as stack:

        def start(*flags):
            command = [sys.executable, "-m", "assay", "serve", "--port", "0", *flags]
            process = stack.enter_context(
                subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
            )
            stack.callback(process.send_signal, signal.SIGINT)
            return Served(int(re.search(r":(\d+)/v1", process.stderr.readline())[1]))

        yield start
