"""A server on 127.0.0.1 whose replies a test controls. Plain text is sent as a chat completion."""

import json
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = object()


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Stream:
    """A body that is sent piece by piece. `pieces` may be a generator that waits between them."""

    pieces: object
    content_type: str = "text/event-stream"


def event(data, name=None):
    """One server-sent event."""
    text = data if isinstance(data, str) else json.dumps(data)
    return (f"event: {name}\n" * bool(name) + f"data: {text}\n\n").encode()


def completion(content, finish="stop", usage=(10, 5), **message):
    if isinstance(usage, tuple):
        usage = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    message = {"role": "assistant", "content": content, **message}
    return Response({"choices": [{"message": message, "finish_reason": finish}], "usage": usage})


def function_call(name, arguments, call_id="call_1", **extra):
    function = {"name": name, "arguments": arguments}
    return {"id": call_id, "type": "function", "function": function, **extra}


def error(status, message="no", headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers or {})


def prompt_of(body):
    return body["messages"][-1]["content"]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


class Server(ThreadingHTTPServer):
    """Set `respond` to a function of the request's body, or call `script`."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        # Ports are reused, and Assay remembers what an address accepts.
        self.url = f"http://127.0.0.1:{self.server_port}/{secrets.token_hex(4)}/v1"
        self.requests, self.headers, self.times, self.paths = [], [], [], []
        self.deleted = []
        self.pages, self.fetched = {}, []  # what a GET is given, by how its path ends
        self.respond = lambda body: "ok"
        self.released = threading.Event()

    def script(self, *responses):
        """Give these responses in order, and then the last one for ever."""
        left = list(responses)
        self.respond = lambda body: left.pop(0) if len(left) > 1 else left[0]

    def hang(self, body=None):
        self.released.wait()
        return DROP

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body = json.loads(body) if "json" in self.headers["Content-Type"] else body
        self.server.paths.append(self.path)
        self.server.requests.append(body)
        self.server.headers.append(self.headers)
        self.server.times.append(time.monotonic())
        response = self.server.respond(body)
        if callable(response):
            response = response(body)
        self.send(response)

    def do_GET(self):
        self.server.fetched.append(self.path)
        found = (page for end, page in self.server.pages.items() if self.path.endswith(end))
        self.send(next(found, error(404)))

    def do_DELETE(self):
        self.server.deleted.append(self.path)
        self.send(Response({}))

    def send(self, response):
        if response is DROP:
            return
        if isinstance(response, str):
            response = completion(response)
        if isinstance(response, Stream):
            self.stream(response)
            return
        data = response.body
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        with suppress(ConnectionError):
            self.send_response(response.status)
            headers = {"Content-Type": "application/json", "Content-Length": len(data)}
            for name, value in (headers | response.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def stream(self, response):
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", response.content_type)
            self.end_headers()
            for piece in response.pieces:
                self.wfile.write(piece)

    def log_message(self, *_):
        pass
