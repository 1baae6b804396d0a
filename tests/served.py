"""A client of `assay serve`."""

import http.client
import json

import openai

ASK = [{"role": "user", "content": "What is 6 x 7?"}]
JSON = {"content-type": "application/json"}


class Served:
    def __init__(self, port):
        self.port = port
        self.client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="sesame-1234")
        self.chat = self.client.chat.completions.create

    def send(self, body=None, headers=JSON, path="/v1/chat/completions"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        data = (
            json.dumps({"model": "single", "messages": ASK} | body)
            if isinstance(body, dict)
            else body
        )
        connection.request("GET" if body is None else "POST", path, data, headers)
        return connection

    def refusal(self, *arguments, **keywords):
        response = self.send(*arguments, **keywords).getresponse()
        found = json.load(response)["error"]
        assert found.keys() == {"message", "type", "param", "code"}
        return response.status, found["code"]
