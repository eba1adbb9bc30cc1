"""IBM hardware, through the client's Sampler in job mode, with every job in the journal."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import astuple, replace
from functools import cached_property, partial
from math import ceil
from uuid import uuid4

from qiskit_ibm_runtime import QiskitRuntimeService, SamplerV2

from qgcore.backends import Request
from qgcore.errors import RunError
from qgcore.ir import to_dict
from qgcore.progress import report
from qgcore.spending import Cost, Job
from qgcore_qiskit.ibm import lifecycle
from qgcore_qiskit.ibm.account import Account
from qgcore_qiskit.ibm.chip import Chip
from qgcore_qiskit.ibm.device import Device, Measured
from qgcore_qiskit.ibm.packing import LIMITS, Part, pack, price


class Hardware(Device):
    """One of IBM's quantum computers. `Device` explains the options that twins share.

    Args:
        device: ``"fez"`` for ``ibm_fez``. By default, the least busy one.
        account: The name of a saved account. By default, the client's standard credentials.
        instance: The account's instance, by name or CRN.
        service: A `QiskitRuntimeService` of your own, in place of those two.
    """

    capabilities = replace(Device.capabilities, costs_money=True)

    def __init__(
        self,
        device: str | None = None,
        *,
        shots: int | None = None,
        seed: int | None = None,
        reuse: bool | None = None,
        mitigation: bool = True,
        twirling: bool = False,
        dynamical_decoupling: bool = False,
        layout: int | Iterable[int] | None = None,
        account: str | None = None,
        instance: str | None = None,
        service: QiskitRuntimeService | None = None,
    ) -> None:
        self._wanted = _name(device)
        self._options = {"account": account, "instance": instance}
        self._account = Account(self._wanted, account, instance, service)
        super().__init__(
            device,
            shots=shots,
            seed=seed,
            reuse=reuse,
            mitigation=mitigation,
            twirling=twirling,
            dynamical_decoupling=dynamical_decoupling,
            layout=layout,
        )

    @cached_property
    def _account(self) -> Account:
        """A pickled copy signs in again, when it first needs to."""
        return Account(self.name, self._options["account"], self._options["instance"], None)

    def pay(self, cost: Cost) -> None:
        """`run` pays job by job, once the journal has said which jobs exist already."""

    def refresh(self, job: Job) -> None:
        lifecycle.refresh(job, self._account)

    def cancel(self, job: Job) -> None:
        lifecycle.cancel(job, self._account)

    def _open(self, device: str | None) -> Chip:
        found = self._device = self._account.device(_name(device))
        return Chip(found.name, self._account.ask(lambda: found.target))

    def _measure(self, requests: Sequence[Request]) -> list[Measured]:
        key = self._fingerprint(requests)
        with self.journal.call(key) as claimed:
            jobs = [job for job in claimed if self._reattach(job)]
            missing = self._parts(requests, without=[p for job in jobs for p in _parts_of(job)])
            new = self._draft(missing, requests, key, jobs[0].call if jobs else uuid4().hex)
            self._charge([job for job in jobs + new if job.tag not in self.budget.jobs])
            try:
                self._submit(new, requests)
            finally:
                self.budget.settle(-sum(job.qpu_seconds for job in new if not job.path.exists()))
            return [piece for job in jobs + new for piece in self._collect(job)]

    def _reattach(self, job: Job) -> bool:
        """Whether an interrupted run's job can stand for its rows."""
        if job.device != self.name:
            # Another device was the least busy then.
            self._use(self._open(job.device.removeprefix("ibm_")))
        if job.id is None and not lifecycle.search(job, self._account):
            self.journal.drop(job)
            return False
        self.refresh(job)
        if job.status == "cancelled":
            return False
        self.usage.reattached += 1
        report(task := f"Reattached to job {job.id} of {job.created[:16].replace('T', ' ')} UTC")
        report(task, 1, 1)
        return True

    def _draft(
        self, parts: Sequence[Part], requests: Sequence[Request], key: str, call: str
    ) -> list[Job]:
        circuits, jobs = self._compile(requests), []
        for contents in pack(parts, circuits, self.sampling):
            cost = price(contents, circuits, self.sampling)
            size = cost.circuits, cost.shots, cost.qpu_seconds
            jobs.append(Job(key, call, self.name, *size, self._options, {"parts": contents}))
        return jobs

    def _charge(self, jobs: Sequence[Job]) -> None:
        """A resumed run's budget counts the jobs that it reattaches to, but never twice."""
        costs = [Cost(job.circuits, job.shots, 1, job.qpu_seconds) for job in jobs]
        self.budget.spend(sum(costs, Cost()), self.name)
        self.budget.jobs.update(job.tag for job in jobs)

    def _submit(self, jobs: Sequence[Job], requests: Sequence[Request]) -> None:
        if jobs:
            seconds = sum(job.qpu_seconds for job in jobs)
            self._account.check_quota(seconds, "Use fewer shots, or wait for its renewal.")
        for job in jobs:
            # If the estimate is too low, IBM itself stops the jobs at the end of the budget.
            allowed = min(ceil(job.qpu_seconds + self.budget.left / len(jobs)), LIMITS.seconds)
            options = self._sampler_options() | {
                "max_execution_time": allowed,
                "environment": {"job_tags": ["qgcore", job.tag]},
            }
            pubs = self._pubs(_parts_of(job), requests)
            send = partial(SamplerV2(self._device, options).run, pubs)
            self.journal.hold(job)
            try:
                lifecycle.submit(job, send, self._account)
            except lifecycle.NotSubmittedError:
                self.journal.drop(job)
                raise

    def _collect(self, job: Job) -> list[Measured]:
        estimate = job.qpu_seconds
        try:
            result = lifecycle.collect(job, self._device, self._account)
        finally:
            self.budget.settle(job.qpu_seconds - estimate)
        self.usage.qpu_seconds += job.qpu_seconds - estimate
        try:
            return self._decode(_parts_of(job), self._counts(result))
        except RunError:
            job.save(status="failed", is_open=False)
            raise

    def _fingerprint(self, requests: Sequence[Request]) -> str:
        """Made before transpiling, whose outcome changes with each day's calibration."""
        settings = self._wanted, astuple(self.sampling), self.dynamical_decoupling, self.layout
        circuits = [(to_dict(request.circuit), request.rows) for request in requests]
        digest = hashlib.sha256(json.dumps([settings, circuits], default=int).encode())
        for request in requests:
            digest.update(request.inputs.astype("<f8").tobytes())
            digest.update(request.weights.astype("<f8").tobytes())
        return digest.hexdigest()[:32]


def _name(device: str | None) -> str:
    return "ibm" if device is None else f"ibm_{device}"


def _parts_of(job: Job) -> list[Part]:
    return [Part(*fields) for fields in job.contents["parts"]]
