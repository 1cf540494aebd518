"""The HTTP routes."""

import time
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from vlmhost.base.progress import Reporter
from vlmhost.jobs.serve.access import Access
from vlmhost.jobs.serve.asker import Asker
from vlmhost.jobs.serve.chat_request import ChatRequest
from vlmhost.jobs.serve.errors import ApiError
from vlmhost.jobs.serve.exchange import Exchange, Plan
from vlmhost.jobs.serve.metrics import Metrics
from vlmhost.jobs.serve.replies import ChatCompletion, TextCompletion
from vlmhost.jobs.serve.response_reply import ResponseReply
from vlmhost.jobs.serve.response_request import ResponseRequest
from vlmhost.jobs.serve.text_request import TextRequest


def create(
    asker: Asker, exchange: Exchange, metrics: Metrics, access: Access, reporter: Reporter
) -> FastAPI:
    async def check_host(request: Request) -> None:
        access.check_host(request.headers.get("host", ""), request.headers.get("origin"))

    async def check_key(request: Request) -> None:
        access.check_key(request.headers.get("authorization", ""))

    app = FastAPI(openapi_url=None, dependencies=[Depends(check_host)])
    if access.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=access.origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],  # the official clients send many of their own
            expose_headers=["Retry-After"],
        )
    keyed = [Depends(check_key)]
    pool, served = asker.model.pool, asker.model.info.name
    card = {"id": served, "object": "model", "created": int(time.time()), "owned_by": "local"}
    card["max_model_len"] = asker.model.context

    @app.exception_handler(ApiError)
    async def refuse(_: Request, error: ApiError) -> Response:
        (reporter.warn if error.status >= 500 else reporter.note)(f"{error.status} {error.message}")
        return JSONResponse(error.body(), error.status, error.headers())

    @app.exception_handler(HTTPException)
    async def refuse_route(request: Request, error: HTTPException) -> Response:
        message = f"There is no {request.method} {request.url.path}. The API is under /v1."
        return await refuse(request, ApiError(error.status_code, message, "unknown_url"))

    @app.get("/health")
    def health() -> Response:  # on a thread, since asking the device can take seconds
        likeliest_first = sorted(pool.status(), key=lambda each: not each.is_up)
        if not any(each.device.is_ready() for each in likeliest_first):
            raise ApiError(503, "The device does not answer.", "device_unavailable")
        return JSONResponse({"status": "ok", "requests": pool.load})

    @app.get("/v1/models", dependencies=keyed)
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [card]}

    @app.get("/v1/models/{name:path}", dependencies=keyed)
    async def model(name: str) -> dict[str, Any]:
        if name != served:
            raise ApiError(404, f"This server has only {served}.", "model_not_found", "model")
        return card

    @app.get("/metrics", dependencies=keyed)
    def measurements(request: Request) -> Response:  # on a thread too
        page, media_type = metrics.page(request.headers.get("accept", ""))
        return Response(page, media_type=media_type)

    @app.post("/v1/chat/completions", dependencies=keyed)
    async def chat(request: Request) -> Response:
        def plan(body: ChatRequest) -> Plan:
            return asker.chat(body), ChatCompletion(served, include_usage=body.wants_usage)

        return await exchange.answer(request, ChatRequest, plan)

    @app.post("/v1/completions", dependencies=keyed)
    async def continuation(request: Request) -> Response:
        def plan(body: TextRequest) -> Plan:
            prompts = [prompt for prompt in body.prompt for _ in range(body.n or 1)]
            reply = TextCompletion(served, prompts, include_usage=body.wants_usage)
            return asker.continuation(body), reply

        return await exchange.answer(request, TextRequest, plan)

    @app.post("/v1/responses", dependencies=keyed)
    async def response(request: Request) -> Response:
        def plan(body: ResponseRequest) -> Plan:
            return asker.chat(body.chat), ResponseReply(served, body)

        return await exchange.answer(request, ResponseRequest, plan)

    return app
