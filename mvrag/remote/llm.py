"""Calls to an OpenAI-compatible endpoint. Whatever is not a whole answer is an error, never a result."""

import asyncio
import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from PIL import Image
from pydantic import BaseModel

from mvrag.common import Failed, MVRAGError, one_line
from mvrag.common.images import data_uri
from mvrag.remote.network import Breaker, NetworkTask, wait_for
from mvrag.store import Credential, EarlyCheck, Facts, Store, Task

if TYPE_CHECKING:
    import openai

TIMEOUT_SECONDS = 120.0
RETRIES = 4
# Without a limit, a small local model can write until its context is full. vLLM refuses one above the context, and
# Azure counts all of it against the rate limit. So it starts low, and grows for a model that reasons.
TOKEN_LIMITS = (512, 2048, 8192)
# Other servers refuse or ignore the newer name, while OpenAI refuses the older one and names the newer.
LIMIT_FIELD, NEWER_LIMIT_FIELD = "max_tokens", "max_completion_tokens"


def llm_is_configured() -> bool:
    return bool(os.environ.get("OPENAI_API_KEY") or os.environ.get("OPENAI_BASE_URL"))


def llm_credential(purpose: str, alternative: str) -> Credential:
    remedy = f"Set one of them, or {alternative}."
    return Credential("OPENAI_API_KEY or OPENAI_BASE_URL", purpose, remedy, llm_is_configured())


@dataclass
class ChatModel:
    """Raises `Failed` for what another try may mend, and `MVRAGError` for what would fail every item."""

    name: str
    setting: str
    """The setting that names the model, for messages."""
    url: str | None = None
    """In place of OPENAI_BASE_URL."""
    key_variable: str = "OPENAI_API_KEY"
    breaker: Breaker = field(default_factory=Breaker)
    limit_field: str = LIMIT_FIELD

    def cache_key(self) -> list[str]:
        """A local server answers to any model name, so the address is part of the identity."""
        return [self.name, self.url or os.environ.get("OPENAI_BASE_URL", "")]

    def check_configured(self) -> None:
        if not (self.url or llm_is_configured()):
            raise MVRAGError(f"{self.setting} needs an endpoint. Set OPENAI_API_KEY, or OPENAI_BASE_URL for your own.")

    def ask[Answer: BaseModel](
        self, instructions: str, data: Any, answer: type[Answer], images: Sequence[Image.Image] = ()
    ) -> Answer:
        """`data` travels as JSON in a message of its own, so that users' text stays apart from the instructions."""
        return self._complete(instructions, data, images, response_format=answer).parsed

    def task(self, stage: str, instructions: str, answer: type[BaseModel]) -> NetworkTask[Facts]:
        """Stores the answer to each job's source."""
        key = [self.cache_key(), instructions]
        return NetworkTask(stage, lambda data, _: self.ask(instructions, data, answer).model_dump(), key)

    def describe(self, instructions: str, data: Any, images: Sequence[Image.Image]) -> str:
        return self._complete(instructions, data, images).content

    def early_check(self, ask: Callable[[], object]) -> EarlyCheck:
        """One question ahead of the run. That it was answered is stored, so a run with nothing to do asks none."""

        def answered(*_: object) -> Facts:
            ask()
            return {}

        def check(store: Store) -> None:
            store.one(Task("llm_checks", answered), [self.setting, self.cache_key()])

        return EarlyCheck(f"A first question to {self.name}", check)

    @property
    def _key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()

    @cached_property
    def _client(self) -> openai.AsyncOpenAI:
        import openai

        self.check_configured()
        url = self.url or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
        # A local server needs no key, but the client does.
        key = self._key or "none"
        return openai.AsyncOpenAI(api_key=key, base_url=url, timeout=TIMEOUT_SECONDS, max_retries=RETRIES)

    async def _whole_answer(self, request: Facts) -> Any:
        import openai

        for limit in TOKEN_LIMITS[:-1]:
            with suppress(openai.LengthFinishReasonError):
                return await self._answer(request, limit)
        return await self._answer(request, TOKEN_LIMITS[-1])

    async def _answer(self, request: Facts, limit: int) -> Any:
        import openai

        def ask(limit_field: str) -> Any:
            limited: Facts = {**request, limit_field: limit}
            answer = self._client.chat.completions.parse(**limited)
            return asyncio.wait_for(answer, (RETRIES + 1) * TIMEOUT_SECONDS)

        try:
            return await ask(asked_with := self.limit_field)
        except openai.BadRequestError as error:
            if asked_with == NEWER_LIMIT_FIELD or NEWER_LIMIT_FIELD not in error.message:
                raise
        answer = await ask(NEWER_LIMIT_FIELD)
        self.limit_field = NEWER_LIMIT_FIELD
        return answer

    def _complete(self, instructions: str, data: Any, images: Sequence[Image.Image], **options: Any) -> Any:
        import openai

        text = json.dumps(data, ensure_ascii=False)
        pictures = [{"type": "image_url", "image_url": {"url": data_uri(image)}} for image in images]
        content = [*pictures, {"type": "text", "text": text}] if pictures else text
        messages: Any = [{"role": "system", "content": instructions}, {"role": "user", "content": content}]
        self.breaker.check()
        request = self._whole_answer({"model": self.name, "messages": messages, **options})
        # No error is chained, since a server's message can repeat the key.
        try:
            message = wait_for(request).choices[0].message
        except openai.APIStatusError as error:
            raise self._status_error(error) from None
        except openai.APIConnectionError, TimeoutError:
            raise self.breaker.failed("The LLM endpoint gave no answer. Check that it is up.") from None
        except openai.LengthFinishReasonError:
            raise Failed("The LLM's answer was cut off.") from None
        except openai.ContentFilterFinishReasonError:
            raise Failed("The LLM endpoint's content filter withheld the answer.") from None
        except openai.OpenAIError, ValueError, LookupError, TypeError, AttributeError:
            # The client does not validate what a server sends with status 200.
            raise Failed(f"The LLM's answer is not in the requested form. Check {self.setting}.") from None
        self.breaker.succeeded()
        if message.refusal:
            raise Failed(f"The LLM refused: {' '.join(str(message.refusal).split())[:200]}")
        if not isinstance(message.content, str) or not message.content.strip():
            raise Failed("The LLM's answer was empty.")
        return message

    def _status_error(self, error: openai.APIStatusError) -> MVRAGError:
        if (status := error.status_code) in (401, 403):
            return MVRAGError(f"The LLM endpoint refused the key (status {status}). Check {self.key_variable}.")
        if error.status_code == 404:
            remedy = f"Check {self.setting} and the address."
            return MVRAGError(f"The LLM endpoint has no model {self.name!r}{self._explanation(error)}. {remedy}")
        if error.status_code == 402 or "insufficient_quota" in (error.code, error.type):
            return MVRAGError("The LLM account's quota is used up. Top it up and run again: answers so far are kept.")
        hint = "Lower compute.connections." if error.status_code == 429 else f"Check {self.setting}."
        return self.breaker.failed(f"The LLM endpoint answered {error.status_code}{self._explanation(error)}. {hint}")

    def _explanation(self, error: openai.APIStatusError) -> str:
        """The server's own words, without the key or a masked form of it."""
        said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        text = one_line(str(said or ""))
        if self._key:
            text = re.sub(rf"{re.escape(self._key)}|{re.escape(self._key[:4])}\S*\*\S*", "[the key]", text)
        return f" ({text[:400]})" if text else ""
