"""Web servers on loopback that fail on purpose: one for files, and one in front of an S3 server."""

import contextlib
import functools
import http.client
import http.server
import io
import re
import threading
import urllib.parse


class _Failing(http.server.SimpleHTTPRequestHandler):
    """``server.failures`` maps a part of an address to a status, or to "cut"."""

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.server.requests.append(self.path)
        address = urllib.parse.unquote(self.path)
        failure = next((how for part, how in self.server.failures.items() if part in address), None)
        if isinstance(failure, int):
            self.send_error(failure)
        else:
            body = self.answer()
            if self.command == "GET":
                self.server.sent.append(len(body))
                self.wfile.write(body[: len(body) // 2] if failure else body)

    do_HEAD = do_GET


class _Files(_Failing):
    def answer(self):
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            with open(self.translate_path(self.path), "rb") as file:
                body = file.read()[int(wanted[1]) : int(wanted[2]) + 1]
            self.send_response(206)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body
        with self.send_head() or io.BytesIO() as file:
            return file.read()


class _Proxy(_Failing):
    def answer(self):
        """A listing comes two names to a page."""
        paging = "&max-keys=2" * ("list-type" in self.path and "max-keys" not in self.path)
        with contextlib.closing(http.client.HTTPConnection(self.server.behind)) as connection:
            connection.request(self.command, self.path + paging, headers=dict(self.headers))
            reply = connection.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                self.send_header(name, value)
            self.end_headers()
            return reply.read()


@contextlib.contextmanager
def _serving(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None  # a client may hang up
        server.failures, server.requests, server.sent = {}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def web_server(folder):
    return _serving(functools.partial(_Files, directory=folder))


@contextlib.contextmanager
def s3_proxy(endpoint):
    with _serving(_Proxy) as server:
        server.behind = endpoint.removeprefix("http://")
        yield server
