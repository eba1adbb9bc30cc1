"""An IBM Quantum account: its devices and quota, through calls that outlast a bad connection."""

import logging
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from time import sleep
from typing import TypeVar

from qiskit.providers.exceptions import QiskitBackendNotFoundError
from qiskit_ibm_runtime import IBMBackend, QiskitRuntimeService, RuntimeJobV2
from qiskit_ibm_runtime.accounts import AccountNotFoundError
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.exceptions import IBMError, IBMInputValueError, IBMNotAuthorizedError
from requests import RequestException
from requests.adapters import HTTPAdapter

from qgcore.errors import InputError, RunError
from qgcore.progress import report
from qgcore_qiskit.ibm.snapshots import SNAPSHOTS

T = TypeVar("T")

RETIRED = {"ibm_brisbane": "2025-11-03"}

PAUSES = (1, 2, 4, 8, 15, 30, 60, 60, 60, 60, 0)
"""Seconds to wait after each failed try: five minutes in all."""
TIMEOUTS = (10, 300)
"""Seconds to connect, and to wait for a reply. The client would wait for ever."""
NO_REPLY = -1
FREE_PRICING = ("free", "trial")


class ServiceError(RunError):
    """A request failed. ``status`` is the reply's HTTP status, or `NO_REPLY`."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_in_doubt(self) -> bool:
        """Whether the service may have acted on the request all the same."""
        return not 400 <= self.status < 500 or self.status == 408

    @property
    def may_pass(self) -> bool:
        return self.is_in_doubt or self.status == 429


class Account:
    """The client's service, from its standard credentials unless one is given."""

    def __init__(
        self,
        wanted: str,
        name: str | None,
        instance: str | None,
        service: QiskitRuntimeService | None,
    ) -> None:
        self._secrets = [os.environ.get("QISKIT_IBM_TOKEN", "")]
        twin = wanted.replace("ibm_", "fake_", 1)
        self._alternative = (
            f"The noisy twin {twin if twin in SNAPSHOTS else 'fake_brisbane'} needs no account."
        )
        self.service = self._sign_in(name, instance) if service is None else service
        if getattr(self.service, "is_local", True):
            raise InputError(
                f"service must be a QiskitRuntimeService that reaches IBM. {self._alternative}"
            )
        self._secrets.append(self.service.active_account()["token"])
        self.instance = ""
        """The CRN of the instance through which the last `device` is reached."""
        self._device: IBMBackend | None = None
        self._pid = os.getpid()

    @property
    def is_free(self) -> bool:
        return self.instance in self._free_instances()

    def device(self, name: str) -> IBMBackend:
        """The device of this name or, for ``ibm``, the least busy one. Never any other."""
        device = self._find(name)
        if device is None:
            listed = sorted(device.name for device in self.ask(self.service.backends))
            if not listed:
                raise RunError(
                    "IBM listed no devices for this account. Check the connection and the "
                    f"account's instance, and try again. {self._alternative}"
                )
            # The client reports a failed request as a missing device, so look once more.
            if (device := self._find(name)) is None:
                raise InputError(
                    f"{_absence(name)} It can use: {', '.join(listed)}. {self._alternative}"
                )
        # The client resends a submission that met a server error, which can buy the job twice.
        session = device._api_client._session
        session.mount(f"{session.base_url}/jobs", HTTPAdapter(max_retries=0))
        session._timeout = TIMEOUTS
        self._device, self.instance = device, self.service.active_instance()
        return device

    def check_quota(self, seconds: float, cure: str, *, is_asked: bool = True) -> None:
        """The client only warns of a spent quota, and the job would wait until it is renewed.

        A quota that cannot be checked passes only if the user has asked for so many seconds.
        """
        usage = self._ask_instance(self.service.usage)
        left, units = usage.get("usage_remaining_seconds"), usage.get("usage_remaining_ru")
        if usage.get("usage_limit_reached") or units == 0:
            left = 0
        if left is None and units is not None and not is_asked:
            raise InputError(
                f"IBM gives this account's quota only in resource units ({units:,.2f} are left), "
                f"which have no fixed rate to the {seconds:,.0f} QPU seconds that this needs. To "
                "submit it all the same, state a budget with --budget (budget= in get_backend)."
            )
        if left is not None and left < seconds:
            raise RunError(
                f"The account's quota has {left:,.0f} QPU seconds left, and this needs about "
                f"{seconds:,.0f}. {cure} {self._alternative}"
            )

    def jobs_tagged(self, tag: str) -> list[RuntimeJobV2]:
        """Oldest first."""
        return self._ask_instance(lambda: self.service.jobs(job_tags=[tag], descending=False))

    def ask(self, request: Callable[[], T]) -> T:
        """The answer to a request that is safe to repeat, tried again while it may yet come."""
        for _ in self.tries():
            try:
                with self.translating_errors():
                    return request()
            except ServiceError as error:
                if not error.may_pass:
                    raise
                failure = error
        raise RunError(
            f"IBM has not answered for five minutes ({failure}). Submitted jobs carry on: run the "
            "same command again to reattach to them."
        )

    def tries(self) -> Iterator[None]:
        """Yields before each try, with a growing pause in between."""
        task = "Waiting for IBM"
        for pause in PAUSES:
            try:
                yield
            finally:
                report(task, 1, 1)
            report(task, detail=f"busy or out of reach; trying again in {pause} s")
            sleep(pause)
        report(task, 1, 1)

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Raise the client's errors as ours, with no cause: their text may quote a credential."""
        if self._pid != os.getpid() and self._device:
            # A forked child would otherwise talk over its parent's open connections.
            self._pid = os.getpid()
            self._device._api_client._session.close()
        try:
            with self._discreetly():
                yield
        except IBMNotAuthorizedError:
            raise InputError(f"IBM refused the credentials. {_HOW_TO_SIGN_IN}") from None
        except IBMInputValueError as error:
            raise InputError(f"IBM's client refused: {self.redact(error.message)}") from None
        except (IBMError, RequestException) as error:
            message = self.redact(getattr(error, "message", repr(error)))
            raise ServiceError(message, _status(error)) from None

    def redact(self, text: str) -> str:
        for secret in filter(None, map(str.strip, self._secrets)):
            text = text.replace(secret, "…")
        return re.sub(r"(Bearer|apikey) [\w.-]+", r"\1 …", text)

    @contextmanager
    def _discreetly(self) -> Iterator[None]:
        """The client's warnings and log quote the service's replies, and so may a credential."""

        def redact(record: logging.LogRecord) -> bool:
            record.msg, record.args = self.redact(record.getMessage()), None
            return True

        logger = logging.getLogger(QiskitRuntimeService.__module__)
        logger.addFilter(redact)
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                yield
        finally:
            logger.removeFilter(redact)

    def _sign_in(self, name: str | None, instance: str | None) -> QiskitRuntimeService:
        try:
            with self._discreetly():
                return QiskitRuntimeService(name=name, instance=instance)
        except AccountNotFoundError:
            fault = f"No IBM Quantum account {f'named {name!r} ' if name else ''}is set up."
        except (IBMError, ValueError) as error:
            # The client says the same of a wrong key and of a sign-in that it could not reach.
            reason = self.redact(getattr(error, "message", str(error)))
            fault = f"Could not sign in to IBM Quantum: {reason} Check the connection too."
        raise InputError(f"{fault} {_HOW_TO_SIGN_IN} {self._alternative}")

    def _ask_instance(self, request: Callable[[], T]) -> T:
        """`ask` about the device's instance. The client turns to others as it looks for a job."""
        if self._device and self.service.active_instance() != self.instance:
            self._find(self._device.name, self.instance)
        return self.ask(request)

    def _free_instances(self) -> list[str]:
        instances = self.ask(self.service.instances)
        return [each["crn"] for each in instances if each["pricing_type"] in FREE_PRICING]

    def _find(self, name: str, instance: str | None = None) -> IBMBackend | None:
        """By name, the client prefers a free instance itself."""
        find = partial(self.service.backend, name, instance=instance)
        try:
            return self.ask(self._least_busy if name == "ibm" else find)
        except QiskitBackendNotFoundError:
            return None

    def _least_busy(self) -> IBMBackend:
        """The client would pool the devices of free and paid instances."""
        offline = None
        for instance in self._free_instances():
            try:
                return self.service.least_busy(instance=instance)
            except IBMInputValueError:
                continue  # The user's settings rule this instance out.
            except QiskitBackendNotFoundError as error:
                offline = error
        if offline:
            raise offline
        return self.service.least_busy()


_HOW_TO_SIGN_IN = (
    "Set QISKIT_IBM_TOKEN to an IBM Cloud API key (and QISKIT_IBM_INSTANCE to its instance), or "
    "save one with QiskitRuntimeService.save_account."
)


def _absence(name: str) -> str:
    if name == "ibm":
        return "No device is online. Where the account has a free plan, `ibm` looks only there."
    if name in RETIRED:
        return f"IBM retired {name} on {RETIRED[name]}, and this account no longer lists it."
    return f"This account does not list {name}: it may be misspelt, retired or on another plan."


def _status(error: BaseException | None) -> int:
    """The client drops the HTTP status as it rewraps an error, but the first one still has it."""
    while error is not None and not isinstance(error, RequestsApiError):
        error = error.__context__
    return NO_REPLY if error is None else error.status_code
