"""The formats of the providers that are reached through their own SDKs. See `formats`."""

import io
import json
import os
import random
from contextlib import aclosing, asynccontextmanager

from formats import KEY, SIGNATURE, Chat
from loopback import Response
from PIL import Image

from assay.core.attachment import Attachment
from assay.core.model import Message, Request
from assay.runtime.models import Models
from assay.runtime.settings import Settings


class Anthropic(Chat):
    model = "anthropic:claude-haiku-4-5"
    key_variable, url_variable = "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"
    path = "/v1/messages"
    cost = (500 * 1 + 400 * 0.1 + 100 * 1.25 + 100 * 5) / 1e6

    def _message(self, block, reason):
        usage = {"cache_read_input_tokens": 400, "cache_creation_input_tokens": 100}
        return Response(
            {
                "id": "msg_1",
                "type": "message",
                "role": "assistant",
                "model": "claude-haiku-4-5",
                "content": [{"type": "thinking", "thinking": "hm", "signature": SIGNATURE}, block],
                "stop_reason": reason,
                "usage": usage | {"input_tokens": 500, "output_tokens": 100},
            }
        )

    def says(self, text, finish="stop"):
        reason = {"stop": "end_turn", "length": "max_tokens", "refused": "refusal"}[finish]
        return self._message({"type": "text", "text": text}, reason)

    def calls(self, name, arguments):
        use = {"type": "tool_use", "id": "toolu_1", "name": name, "input": arguments}
        return self._message(use, "tool_use")

    def fails(self, status, message="no", headers=None):
        kinds = {
            400: "invalid_request_error",
            401: "authentication_error",
            402: "billing_error",
            404: "not_found_error",
            429: "rate_limit_error",
            529: "overloaded_error",
        }
        fault = {"type": kinds.get(status, "api_error"), "message": message}
        return Response({"type": "error", "error": fault}, status, headers or {})

    def too_long(self):
        return self.fails(400, "prompt is too long: 5000 tokens > 4096 maximum")

    def no_credit(self):
        return self.fails(400, "Your credit balance is too low to access the Anthropic API.")

    def prompt(self, body):
        return body["messages"][-1]["content"][-1]["text"]

    def results(self, body):
        blocks = [block for message in body["messages"] for block in message["content"]]
        found = [block["content"] for block in blocks if block["type"] == "tool_result"]
        return [each if isinstance(each, str) else each[0]["text"] for each in found]

    def schema(self, body):
        return body.get("output_config", {}).get("format", {}).get("schema")

    def offers_tools(self, body):
        return "tools" in body and body.get("tool_choice") != {"type": "none"}

    def thinks(self, body):
        return body.get("thinking", {}).get("type") in ("enabled", "adaptive")


class Gemini(Chat):
    model, key_variable, url_variable = "google:", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL"
    path, key_header = "/v1beta/models/gemini-3.5-flash:generateContent", "X-Goog-Api-Key"
    cost = (600 * 1.5 + 400 * 0.15 + 100 * 9) / 1e6

    def configure(self, server, monkeypatch):
        super().configure(server, monkeypatch)
        monkeypatch.setenv(self.url_variable, server.url.removesuffix("/v1"))

    def _candidate(self, part, reason):
        content = {"role": "model", "parts": [{"text": "hm", "thought": True}, part]}
        usage = {
            "promptTokenCount": 990,
            "toolUsePromptTokenCount": 10,
            "cachedContentTokenCount": 400,
            "candidatesTokenCount": 40,
            "thoughtsTokenCount": 60,
            "totalTokenCount": 1100,
        }
        candidate = {"content": content, "finishReason": reason}
        return Response({"candidates": [candidate], "usageMetadata": usage})

    def says(self, text, finish="stop"):
        reason = {"stop": "STOP", "length": "MAX_TOKENS", "refused": "SAFETY"}[finish]
        return self._candidate({"text": text}, reason)

    def calls(self, name, arguments):
        part = {"functionCall": {"name": name, "args": arguments}, "thoughtSignature": SIGNATURE}
        return self._candidate(part, "STOP")

    def fails(self, status, message="no", headers=None, details=()):
        names = {
            400: "INVALID_ARGUMENT",
            401: "UNAUTHENTICATED",
            403: "PERMISSION_DENIED",
            404: "NOT_FOUND",
            429: "RESOURCE_EXHAUSTED",
        }
        fields = {"code": status, "status": names.get(status, "INTERNAL"), "details": details}
        return Response({"error": {"message": message, **fields}}, status, headers or {})

    def too_long(self):
        said = "The input token count (5000) exceeds the maximum number of tokens allowed (4096)."
        return self.fails(400, said)

    def no_credit(self):
        quota = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}
        failure = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [quota]}
        return self.fails(429, details=[failure])

    def prompt(self, body):
        return body["contents"][-1]["parts"][-1]["text"]

    def results(self, body):
        parts = [part for content in body["contents"] for part in content["parts"]]
        found = [
            part["functionResponse"]["response"] for part in parts if "functionResponse" in part
        ]
        return [next(iter(each.values())) for each in found]

    def schema(self, body):
        return body.get("generationConfig", {}).get("responseJsonSchema")

    def cap(self, body):
        return body["generationConfig"].get("maxOutputTokens")

    def thinks(self, body):
        config = json.dumps(body["generationConfig"].get("thinkingConfig", {})).lower()
        return "minimal" not in config


class Vertex(Gemini):
    url_variable, key_header = "GOOGLE_VERTEX_BASE_URL", "Authorization"
    path = (
        "/projects/demo/locations/global/publishers/google/models/gemini-3.5-flash:generateContent"
    )

    def configure(self, server, monkeypatch):
        """The credentials hold a token that is still good, so nothing is fetched from Google."""
        super().configure(server, monkeypatch)
        user = dict.fromkeys(
            ("client_id", "client_secret", "refresh_token", "quota_project_id"), "x"
        )
        user |= {"type": "authorized_user", "token": KEY, "expiry": "2999-01-01T00:00:00Z"}
        with open("credentials.json", "w") as file:
            json.dump(user, file)
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "credentials.json")
        monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
        monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "demo")


class Bedrock(Anthropic):
    model = "bedrock:global.anthropic.claude-haiku-4-5-20251001-v1:0"
    key_variable, url_variable = "AWS_BEARER_TOKEN_BEDROCK", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
    path = "/model/global.anthropic.claude-haiku-4-5-20251001-v1%3A0/converse"

    def configure(self, server, monkeypatch):
        """No file or metadata server is asked for credentials."""
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        super().configure(server, monkeypatch)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-a-real-secret")
        monkeypatch.setenv("AWS_REGION", "eu-west-1")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            monkeypatch.setenv(name, name.lower())

    def _message(self, block, reason):
        thought = {"reasoningContent": {"reasoningText": {"text": "hm", "signature": SIGNATURE}}}
        usage = {"inputTokens": 500, "outputTokens": 100, "totalTokens": 1100}
        usage |= {"cacheReadInputTokens": 400, "cacheWriteInputTokens": 100}
        message = {"role": "assistant", "content": [thought, block]}
        return Response({"output": {"message": message}, "stopReason": reason, "usage": usage})

    def says(self, text, finish="stop"):
        reason = {"stop": "end_turn", "length": "max_tokens", "refused": "content_filtered"}[finish]
        return self._message({"text": text}, reason)

    def calls(self, name, arguments):
        use = {"toolUseId": "tooluse_1", "name": name, "input": arguments}
        return self._message({"toolUse": use}, "tool_use")

    def fails(self, status, message="no", headers=None, kind=None):
        kinds = {400: "Validation", 403: "AccessDenied", 404: "ResourceNotFound", 429: "Throttling"}
        named = {"x-amzn-ErrorType": f"{kind or kinds.get(status, 'InternalServer')}Exception"}
        return Response({"message": message}, status, named | (headers or {}))

    def no_credit(self):
        return self.fails(429, "Too many tokens per day, please wait before trying again.")

    def results(self, body):
        blocks = [block for message in body["messages"] for block in message["content"]]
        return [each["toolResult"]["content"][0]["text"] for each in blocks if "toolResult" in each]

    def schema(self, body):
        shape = body.get("outputConfig", {}).get("textFormat")
        return shape and json.loads(shape["structure"]["jsonSchema"]["schema"])

    def cap(self, body):
        return body["inferenceConfig"].get("maxTokens")

    def offers_tools(self, body):
        own = body.get("additionalModelRequestFields", {})
        return "toolConfig" in body and own.get("tool_choice") != {"type": "none"}

    def thinks(self, body):
        return super().thinks(body.get("additionalModelRequestFields", {}))


NATIVE_FORMATS = [Anthropic(), Gemini(), Vertex(), Bedrock()]


@asynccontextmanager
async def opened(name=None, **endpoints):
    """The default model or the named one, as a run would open it."""
    settings = Settings().with_environment().with_arguments(None, endpoints)
    async with aclosing(Models(settings, None)) as models:
        yield models.resolve(name)


def question(text="q", *attachments, **settings):
    return Request((Message("user", text, attachments=attachments),), **settings)


def picture(size=(400, 300), colour="red", kind="PNG", name="scan.png"):
    """A picture of one colour, or of noise, which hardly compresses."""
    if colour == "noise":
        image = Image.frombytes("RGB", size, random.Random(0).randbytes(3 * size[0] * size[1]))
    else:
        image = Image.new("RGB", size, colour)
    image.save(file := io.BytesIO(), kind, compress_level=1)
    return Attachment(name, f"image/{kind.lower()}", file.getvalue(), (size,))


def pdf(pages=1, size=200, text_bytes=500):
    """Providers never look inside a PDF, so this only starts like one."""
    data = b"%PDF-1.7".ljust(size, b"x")
    return Attachment("invoice.pdf", "application/pdf", data, ((595, 842),) * pages, text_bytes)
