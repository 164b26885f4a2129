"""The scripted endpoint, with OpenAI's file and batch routes."""

import json

from aiohttp import web

from support.endpoint import Endpoint, fail


class BatchServer(Endpoint):
    """`jobs` holds each job's lines. A job ends at its first poll, unless `held` is set.

    `endings` are for the coming jobs: a status, how many lines get to run, and the job's error.
    `faults` maps a route's name to the statuses that its next calls answer, after doing their work.
    """

    def __init__(self, root="/v1"):
        super().__init__()
        self.deleted, self.keeps_files = set(), False
        self.files, self.batches, self.jobs = {}, {}, []
        self.held, self.endings, self.faults = False, [], {}
        self.most_lines = 50_000
        self.after_create = None
        # The statuses that a file goes through after its upload, as at Azure.
        self.checks = []
        for method, path, handler in [
            ("POST", "files", self.upload),
            ("GET", "files/{id}", self.check),
            ("GET", "files/{id}/content", self.download),
            ("DELETE", "files/{id}", self.delete),
            ("POST", "batches", self.create),
            ("GET", "batches", self.list),
            ("GET", "batches/{id}", self.poll),
            ("POST", "batches/{id}/cancel", self.cancel),
        ]:
            self.app.router.add_route(method, f"{root}/{path}", self._faulty(handler))

    @property
    def sizes(self):
        return [len(lines) for lines in self.jobs]

    def _faulty(self, handler):
        async def handle(request):
            response = await handler(request)
            if not (statuses := self.faults.get(handler.__name__)):
                return response
            if (status := statuses.pop(0)) != "cut":
                return fail(status, "scripted")
            stream = web.StreamResponse(headers={"Content-Length": str(len(response.body))})
            await stream.prepare(request)
            await stream.write(response.body[: len(response.body) // 2])
            request.transport.close()
            return stream

        return handle

    def _store(self, content):
        name = f"file-{len(self.files)}"
        self.files[name] = content
        return name

    async def upload(self, request):
        form = await request.post()
        assert form["purpose"] == "batch"
        assert form["file"].filename.endswith(".jsonl")
        with form["file"].file as file:
            return self._file(self._store(file.read()))

    async def check(self, request):
        self.checks.pop(0)
        return self._file(request.match_info["id"])

    def _file(self, name):
        return web.json_response({"id": name, "object": "file", "status": [*self.checks, "processed"][0]})

    async def delete(self, request):
        name = request.match_info["id"]
        if self.keeps_files:
            return fail(500, "Try again later.")
        self.deleted.add(name)
        return web.json_response({"id": name, "object": "file", "deleted": True})

    async def download(self, request):
        if request.match_info["id"] in self.deleted:
            return fail(404, "No such file.")
        return web.Response(body=self.files[request.match_info["id"]])

    async def create(self, request):
        if self.checks:
            return fail(400, "The file is not processed yet.")
        asked = await request.json()
        lines = [json.loads(line) for line in self.files[asked["input_file_id"]].splitlines()]
        assert len({line["custom_id"] for line in lines}) == len(lines)
        assert {(line["method"], line["url"]) for line in lines} == {("POST", asked["endpoint"])}
        batch = asked | {"id": f"batch_{len(self.jobs)}", "object": "batch", "status": "validating"}
        self.batches[batch["id"]] = batch
        self.jobs.append(lines)
        if self.after_create:
            self.after_create()
        return web.json_response(batch)

    async def list(self, request):
        return web.json_response({"data": [*reversed(self.batches.values())], "has_more": False})

    async def cancel(self, request):
        batch = self.batches[request.match_info["id"]]
        batch["status"] = "cancelled"
        return web.json_response(batch)

    async def poll(self, request):
        batch = self.batches[request.match_info["id"]]
        if batch["status"] in ("validating", "in_progress"):
            batch["status"] = "in_progress"
            if not self.held:
                await self._run(batch, self.jobs[int(batch["id"].removeprefix("batch_"))])
        return web.json_response(batch)

    async def _run(self, batch, lines):
        status, count, error = self.endings.pop(0) if self.endings else ("completed", len(lines), None)
        if len(lines) > self.most_lines:
            status, count, error = "failed", 0, {"code": "token_limit_exceeded", "message": "Queue is full."}
        results = {"output_file_id": [], "error_file_id": []}
        for line in lines[:count]:
            reply = await self.answer(line["body"])
            code, body = (200, reply) if isinstance(reply, dict) else (reply.status, json.loads(reply.body))
            results["output_file_id" if code == 200 else "error_file_id"].append(
                {
                    "custom_id": line["custom_id"],
                    "response": {"status_code": code, "body": body},
                    "error": None,
                }
            )
        for line in lines[count:] if status == "expired" else ():
            expired = {"code": "batch_expired", "message": "The job expired first."}
            results["error_file_id"].append(
                {"custom_id": line["custom_id"], "response": None, "error": expired}
            )
        for field, rows in results.items():
            text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in reversed(rows))
            batch[field] = self._store(text.encode()) if rows else None
        batch |= {"status": status, "errors": error and {"object": "list", "data": [error]}}
