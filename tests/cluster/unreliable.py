"""HTTP servers on loopback that misbehave as networks and object stores do."""

import http.client
import random
import threading
from collections import Counter
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

FAULTS = ("refused", "dropped", "answer lost", "cut off")


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Faults:
    """Fails a seeded `share` of the requests whose line holds `only`."""

    def __init__(self, share=0.0, only=""):
        self.share, self.only = share, only
        self.made, self._random = Counter(), random.Random(0)

    def of(self, request_line):
        if self.only not in request_line or self._random.random() >= self.share:
            return None
        fault = FAULTS[self.made.total() % len(FAULTS)]
        self.made[fault] += 1
        return fault


@contextmanager
def proxy(endpoint, faults):
    """An endpoint that passes requests on to `endpoint`, but for the `faults`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def relay(self):
            body, fault = self.rfile.read(int(self.headers.get("Content-Length", 0))), faults.of(self.requestline)
            self.close_connection = fault is not None
            if fault == "refused":
                self.send_error(503)
            if fault in ("refused", "dropped"):
                return
            with closing(http.client.HTTPConnection(urlsplit(endpoint).netloc, timeout=30)) as upstream:
                upstream.request(self.command, self.path, body, dict(self.headers))
                response = upstream.getresponse()
                content = response.read()
            if fault == "answer lost" or (fault and not content):
                return
            self.send_response_only(response.status)
            headers = {"Content-Length": len(content), **dict(response.getheaders())}
            for name in headers.keys() - {"Transfer-Encoding"}:
                self.send_header(name, headers[name])
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if fault else content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

        def log_message(self, *_):
            pass

    with serving(Handler) as address:
        yield f"http://{address}"


@contextmanager
def web_server(folder, state):
    """Serves `folder`. While ``state["status"]`` is set it answers with that, and ``state["ranges"]`` may be off."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = folder / urlsplit(self.path).path.lstrip("/")
            state.setdefault("seen", set()).update([urlsplit(self.path).query, self.headers.get("Authorization")])
            if status := state.get("status") or (not path.is_file() and 404):
                self.send_error(status)
                return
            content, wanted = path.read_bytes(), state.get("ranges", True) and self.headers.get("Range")
            if wanted:
                first, last = map(int, wanted.removeprefix("bytes=").split("-"))
                content = content[first : last + 1]
            self.send_response(206 if wanted else 200)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Content-Type", "application/octet-stream")
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with serving(Handler) as address:
        yield address
