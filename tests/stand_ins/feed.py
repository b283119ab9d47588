"""A web service on loopback. Each request takes the next of `replies`, and the last one stays."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FeedServer(ThreadingHTTPServer):
    """A reply is text, an HTTP status, (status, headers), "stall", "drip", or a function of the path."""

    def __init__(self, poll_seconds=0.05):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies, self.asked = [204], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(poll_seconds,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.asked.append(self)
        reply = server.replies.pop(0) if len(server.replies) > 1 else server.replies[0]
        reply = reply(self.path) if callable(reply) else reply
        if reply == "stall":
            server.closing.wait()
            return
        status, headers = (200, {}) if isinstance(reply, str) else (reply, {}) if isinstance(reply, int) else reply
        with suppress(OSError):
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            while reply == "drip" and not server.closing.wait(0.05):
                self.wfile.write(b" ")
            self.wfile.write(reply.encode() if isinstance(reply, str) else b"")

    do_POST = do_GET

    def log_message(self, *_):
        pass
