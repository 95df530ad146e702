import contextlib
import itertools
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def save(tmp_path):
    """Write a dataset as NetCDF under the test's folder, and return its path."""
    numbers = itertools.count()

    def write(dataset, name=None, **options):
        path = tmp_path / (name or f"part{next(numbers)}.nc")
        path.parent.mkdir(parents=True, exist_ok=True)
        dataset.to_netcdf(path, **options)
        return path

    return write


@pytest.fixture
def save_grib(tmp_path):
    """Write messages, each a dict of ecCodes keys, on a 3x4 grid; values count up from `corner`."""
    eccodes = pytest.importorskip("eccodes")
    grid = {
        "Ni": 4,
        "Nj": 3,
        "latitudeOfFirstGridPointInDegrees": 52,
        "latitudeOfLastGridPointInDegrees": 50,
        "longitudeOfFirstGridPointInDegrees": 0,
        "longitudeOfLastGridPointInDegrees": 3,
        "iDirectionIncrementInDegrees": 1,
        "jDirectionIncrementInDegrees": 1,
    }

    def write(messages, name="fields.grib"):
        with (tmp_path / name).open("wb") as file:
            for keys in map(dict, messages):
                message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
                values = keys.pop("corner") + np.arange(12.0)
                for key, value in {**grid, "dataDate": 20200101, "dataTime": 0, **keys}.items():
                    eccodes.codes_set(message, key, value)
                eccodes.codes_set_values(message, values)
                eccodes.codes_write(message, file)
                eccodes.codes_release(message)
        return tmp_path / name

    return write


class Handler(SimpleHTTPRequestHandler):
    """Logs each request, serves byte ranges if allowed, and hangs up on paths in `drops`."""

    def do_GET(self):
        server, path = self.server, Path(self.translate_path(self.path))
        if not path.is_file():
            return super().do_GET()
        body, status = path.read_bytes(), 200
        if server.ranges and (asked := re.match(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")):
            body, status = body[int(asked[1]) : int(asked[2] or len(body)) + 1], 206
        server.served.append((self.path, len(body)))
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.path in server.drops:
            server.drops.remove(self.path)
            body = body[: len(body) // 2]
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body)
        return None

    def log_message(self, *_):
        pass


@pytest.fixture
def web(tmp_path, monkeypatch):
    """The test's folder, served over HTTP on the loopback interface at `web.url`."""
    pytest.importorskip("aiohttp")
    monkeypatch.setattr("fieldsift.archive.remote.RETRY_PAUSES", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.served, server.drops, server.ranges = [], [], True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
