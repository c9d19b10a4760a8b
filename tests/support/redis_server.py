"""Enough of a Redis server with RedisBloom, on loopback, for the real redis-py to talk to."""

import socketserver
import threading

import redis

from support.redis_model import Model


def _encoded(value):
    if isinstance(value, Exception):
        return f"-ERR {value}\r\n".encode()
    if isinstance(value, int):
        return b":%d\r\n" % value
    if isinstance(value, bytes):
        return b"$%d\r\n%s\r\n" % (len(value), value)
    if isinstance(value, tuple | list):
        return b"*%d\r\n" % len(value) + b"".join(map(_encoded, value))
    return value.encode() + b"\r\n"


class _Connection(socketserver.StreamRequestHandler):
    def handle(self):
        while line := self.rfile.readline():
            name, *arguments = (
                self.rfile.read(int(self.rfile.readline()[1:]) + 2)[:-2]
                for _ in range(int(line[1:]))
            )
            try:
                self.server.before(name := name.decode().upper(), *arguments)
                reply = getattr(self.server, name.replace(".", "_"))(*arguments)
            except Exception as error:
                reply = error
            self.wfile.write(_encoded(reply))


class Server(socketserver.ThreadingTCPServer):
    """``before`` sees each command first. What it raises is the reply."""

    daemon_threads = True
    chunk_bytes = 16 << 20

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.filters, self.expiring, self._clients = {}, set(), []
        self.before = lambda *command: None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *exception):
        for client in self._clients:
            client.close()
        self.shutdown()
        self.server_close()

    def client(self, **options):
        self._clients.append(redis.client.Redis(*self.server_address, **options))
        return self._clients[-1]

    def HELLO(self, version):
        return "%1\r\n+proto\r\n:3"

    def EXISTS(self, key):
        return key in self.filters

    def DEL(self, *keys):
        self.expiring.difference_update(keys)
        return sum(self.filters.pop(key, None) is not None for key in keys)

    def EXPIRE(self, key, seconds):
        self.expiring.add(key)
        return 1

    def PERSIST(self, key):
        self.expiring.discard(key)
        return 1

    def RENAME(self, old, new):
        assert old in self.filters, "no such key"
        self.DEL(new)
        self.filters[new] = self.filters.pop(old)
        self.expiring = {new if key == old else key for key in self.expiring}
        return "+OK"

    def BF_ADD(self, key, item):
        return self.filters[key].add(item)

    def BF_EXISTS(self, key, item):
        return item in self.filters[key]

    def BF_SCANDUMP(self, key, cursor):
        chunks = self.filters[key].dump(self.chunk_bytes)
        return next((pair for pair in chunks if pair[0] > int(cursor)), (0, b""))

    def BF_LOADCHUNK(self, key, cursor, data):
        if key in self.filters:
            self.filters[key].load(int(cursor), data)
        else:
            assert cursor == b"1", "not found"
            self.filters[key] = Model.from_header(data)
        return "+OK"
