"""Runs a command with QDRANT_URL naming Qdrant's embedded engine, behind as much of the REST API as Pinward calls.

The official client's models check each request, and the engine stores, filters, orders and scores. The routes are ours.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import qdrant_edge as edge
from qdrant_client import models

SHARDS: dict[str, Any] = {}


def condition(test: Any) -> Any:
    if test is None:
        return None
    if isinstance(test, models.Filter):
        must, must_not = ([condition(it) for it in tests or []] for tests in (test.must, test.must_not))
        return edge.Filter(must=must, must_not=must_not)
    if isinstance(test, models.HasIdCondition):
        return edge.HasIdCondition(set(test.has_id))
    if test.range:
        return edge.FieldCondition(test.key, range=edge.RangeFloat(**test.range.model_dump()))
    is_any = isinstance(test.match, models.MatchAny)
    return edge.FieldCondition(test.key, edge.MatchAny(test.match.any) if is_any else edge.MatchValue(test.match.value))


def numbered(payload: dict[str, Any]) -> dict[str, Any]:
    """The engine's Python binding reads a flag in a filter as a number, so flags are stored as numbers."""
    return {key: int(value) if isinstance(value, bool) else value for key, value in payload.items()}


def flagged(payload: dict[str, Any]) -> dict[str, Any]:
    return {key: bool(value) if key == "archived" else value for key, value in payload.items()}


def create(name: str, vectors: Any) -> None:
    # Unlike the server, the embedded engine wants some kind of vector, so a collection with none gets one that is not used.
    config = edge.EdgeConfig(sparse_vectors={"unused": edge.EdgeSparseVectorParams()})
    if vectors:
        config = edge.EdgeConfig(edge.EdgeVectorParams(vectors.size, getattr(edge.Distance, vectors.distance.value)))
    folder = Path(FOLDER, name)
    folder.mkdir()
    SHARDS[name] = edge.EdgeShard.create(str(folder), config)


def update(route: str, body: Any) -> Any:
    match route:
        case "PUT index":
            index = models.CreateFieldIndex(**body)
            kind = getattr(edge.PayloadSchemaType, index.field_schema.value.title().replace("Bool", "Integer"))
            return edge.UpdateOperation.create_field_index(index.field_name, kind)
        case "PUT points":
            points = models.PointsList(**body).points
            return edge.UpdateOperation.upsert_points(
                [edge.Point(it.id, it.vector, numbered(it.payload)) for it in points]
            )
        case "POST points/delete":
            return edge.UpdateOperation.delete_points(models.PointIdsList(**body).points)
        case "POST points/payload":
            change = models.SetPayload(**body)
            return edge.UpdateOperation.set_payload_by_filter(condition(change.filter), numbered(change.payload))
    raise LookupError(route)


def answer(name: str, route: str, body: Any) -> Any:
    match route:
        case "GET exists":
            return {"exists": name in SHARDS}
        case "PUT ":
            create(name, models.CreateCollection(**body).vectors)
            return True
        case "POST points/count":
            count = models.CountRequest(**body)
            return {"count": SHARDS[name].count(edge.CountRequest(count.exact, condition(count.filter)))}
        case "POST points/scroll":
            scroll = models.ScrollRequest(**body)
            order = scroll.order_by
            order = order and edge.OrderBy(order.key, getattr(edge.Direction, order.direction.value.title()))
            request = edge.ScrollRequest(None, scroll.limit, condition(scroll.filter), scroll.with_payload, None, order)
            return {"points": [{"id": it.id, "payload": flagged(it.payload)} for it in SHARDS[name].scroll(request)[0]]}
        case "POST points/query":
            query = models.QueryRequest(**body)
            request = edge.QueryRequest(
                query.limit, query=edge.Query.Nearest(query.query), filter=condition(query.filter)
            )
            return {"points": [{"id": it.id, "score": it.score} for it in SHARDS[name].query(request)]}
    SHARDS[name].update(update(route, body))
    return {"status": "completed"}


class Routes(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        name, _, path = self.path.removeprefix("/collections/").partition("?")[0].partition("/")
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
        try:
            status, reply = 200, {"result": answer(name, f"{self.command} {path}", body)}
        except FileExistsError:
            status, reply = 409, {"status": {"error": f"Collection `{name}` already exists!"}}
        except Exception as error:  # noqa: BLE001 - the engine raises no narrower kind
            print(f"{self.command} {self.path}: {error!r}", file=sys.stderr)
            status, reply = 400, {"status": {"error": repr(error)}}
        text = json.dumps(reply).encode()
        self.wfile.write(b"HTTP/1.1 %d X\r\ncontent-length: %d\r\n\r\n%s" % (status, len(text), text))

    do_GET = do_PUT = do_POST


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as FOLDER, HTTPServer(("127.0.0.1", 0), Routes) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        code = subprocess.call(sys.argv[1:], env={**os.environ, "QDRANT_URL": f"http://127.0.0.1:{server.server_port}"})
        server.shutdown()
        for shard in SHARDS.values():
            shard.close()
    sys.exit(code)
