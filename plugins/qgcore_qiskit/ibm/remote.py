"""IBM hardware, through the client's Sampler in job mode, with every job in the journal."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from uuid import uuid4

from qiskit_ibm_runtime import QiskitRuntimeService, SamplerV2

from qgcore.backends import Request
from qgcore.errors import InputError, RunError
from qgcore.ir import to_dict
from qgcore.progress import report
from qgcore.spending import Call, Job
from qgcore_qiskit.ibm import lifecycle
from qgcore_qiskit.ibm.account import Account
from qgcore_qiskit.ibm.chip import Chip
from qgcore_qiskit.ibm.decoding import Measured, decode, tally
from qgcore_qiskit.ibm.device import Device
from qgcore_qiskit.ibm.packing import LIMITS, Part
from qgcore_qiskit.ibm.placement import Placement
from qgcore_qiskit.translation import REGISTER


class Hardware(Device):
    """One of IBM's quantum computers. `Device` explains the options that twins share.

    Args:
        device: ``"fez"`` for ``ibm_fez``. By default, the least busy one, which is on a free
            plan if the account has one.
        account: The name of a saved account. By default, the client's standard credentials.
        instance: The account's instance, by name or CRN.
        service: A `QiskitRuntimeService` of your own, in place of those two.
    """

    capabilities = replace(Device.capabilities, costs_money=True)
    journals_jobs = True

    def __init__(
        self,
        device: str | None = None,
        *,
        shots: int | None = None,
        seed: int | None = None,
        reuse: bool | None = None,
        side_by_side: bool | None = None,
        mitigation: bool = True,
        twirling: bool = False,
        dynamical_decoupling: bool = False,
        layout: int | Iterable[int] | None = None,
        account: str | None = None,
        instance: str | None = None,
        service: QiskitRuntimeService | None = None,
    ) -> None:
        self._takes_any = device is None
        self._options = {"account": account, "instance": instance}
        self._account = Account(_name(device), account, instance, service)
        super().__init__(
            device,
            shots=shots,
            seed=seed,
            reuse=reuse,
            side_by_side=side_by_side,
            mitigation=mitigation,
            twirling=twirling,
            dynamical_decoupling=dynamical_decoupling,
            layout=layout,
        )

    @cached_property
    def _account(self) -> Account:
        """A pickled copy signs in again, when it first needs to."""
        return Account(self.name, self._options["account"], self._options["instance"], None)

    def refresh(self, job: Job) -> None:
        lifecycle.refresh(job, self._account)
        # An entry of version 1 leaves its shots for each row to the run that reattaches to it.
        if job.status == "done" and not job.result_path and "shots" in job.contents:
            self._fetch(job)

    def cancel(self, job: Job) -> None:
        lifecycle.cancel(job, self._account)

    def _open(self, device: str | None) -> Chip:
        found = self._account.device(_name(device))
        self._options = self._options | {"instance": self._account.instance}
        self.on_free_plan = self._account.is_free
        return self._account.ask(lambda: Chip(found.name, found))

    def _measure(self, requests: Sequence[Request]) -> list[Measured]:
        estimate = self.estimate(requests).qpu_seconds
        # An entry of version 1 has the device's name in its key, if the run named one.
        keys = [self._fingerprint(requests, name) for name in ("ibm", self.name)]
        with self.journal.call(*keys, device=None if self._takes_any else self.name) as call:
            jobs = [job for job in call.jobs[:] if self._reattach(job, call)]
            self.budget.include(jobs)
            chip = self.chip  # Another thread may move to the device of the jobs that it resumes.
            name, new = jobs[0].call if jobs else uuid4().hex, []
            placed = self._place(requests, chip)
            for parts, cost in placed.jobs(requests, [p for job in jobs for p in _parts_of(job)]):
                size = cost.circuits, cost.shots, cost.qpu_seconds
                contents = {"parts": parts, "shots": self.sampling.shots}
                new.append(Job(keys[0], name, chip.name, *size, self._options, contents))
            if new:
                self._make_room(new, call)
                self._submit(new, call, requests, placed)
            pieces = [piece for job in jobs + new for piece in self._collect(job, chip)]
        # The caller adds the estimate to the usage, and what IBM charged takes its place.
        charged = sum(job.qpu_seconds for job in jobs + new)
        self.usage.qpu_seconds += charged - estimate
        return pieces

    def _reattach(self, job: Job, call: Call) -> bool:
        """Whether an interrupted run's job can stand for its rows."""
        if job.device != self.name:
            self._move_to(job)
        if job.id is None and not lifecycle.search(job, self._account):
            call.drop(job)
            return False
        if not job.result_path:
            lifecycle.refresh(job, self._account)
        if job.status == "cancelled":
            return False
        self.usage.reattached += 1
        report(task := f"Reattached to job {job.id} of {job.created[:16].replace('T', ' ')} UTC")
        report(task, 1, 1)
        return True

    def _move_to(self, job: Job) -> None:
        """Carry on where an interrupted run was, as another device was the least busy then."""
        was_free = self.on_free_plan
        chip = self._open(job.device.removeprefix("ibm_"))
        if was_free and not self.on_free_plan:
            self._open(self.name.removeprefix("ibm_"))
            raise InputError(
                f"An interrupted run has these circuits on {job.device}, which is on a paid plan. "
                f"Name that device to resume it, or give it up with `qg jobs --forget {job.name}`."
            )
        self._use(chip)

    def _make_room(self, jobs: Sequence[Job], call: Call) -> None:
        """Enter the jobs in the journal and the budget, once earlier jobs have left room."""

        def unsettled() -> list[Job]:
            return [job for job in self.budget.unsettled() if job.options == self._options]

        for _ in lifecycle.settling(unsettled, self._account):
            if call.add(jobs, self.budget, on_free_plan=self.on_free_plan):
                return
        raise RunError(
            "IBM has not said what earlier jobs cost, and they may use up the budget. Run the same "
            "command again once `qg jobs` shows their charges, or raise it with --budget (budget=)."
        )

    def _submit(
        self, jobs: Sequence[Job], call: Call, requests: Sequence[Request], placed: Placement
    ) -> None:
        unsent = list(jobs)
        try:
            self._account.check_quota(
                sum(job.qpu_seconds for job in jobs),
                "Use fewer shots, or wait for its renewal.",
                is_asked=self.budget.are_seconds_stated,
            )
            for job in jobs:
                options = self._sampler_options(placed.sampling) | {
                    "max_execution_time": min(job.max_seconds or 0, LIMITS.seconds),
                    "environment": {"job_tags": ["qgcore", job.tag]},
                }
                pubs = placed.pubs(_parts_of(job), requests)
                send = partial(SamplerV2(placed.chip.device, options).run, pubs)
                unsent.remove(job)
                try:
                    lifecycle.submit(job, send, self._account)
                except lifecycle.NotSubmittedError:
                    unsent.append(job)
                    raise
        finally:
            for job in unsent:
                call.drop(job)

    def _collect(self, job: Job, chip: Chip) -> list[Measured]:
        if not job.result_path:
            lifecycle.wait(job, chip.device, self._account)
            self._fetch(job)
        try:
            return decode(_parts_of(job), job.answers())
        except RunError:
            job.save(status="failed", is_open=False)
            raise

    def _fetch(self, job: Job) -> None:
        shots = job.contents.get("shots", self.sampling.shots)
        bits = [pub.data[REGISTER].to_bool_array() for pub in lifecycle.result(job, self._account)]
        job.keep_answers(tally(bits, _parts_of(job), shots))

    def _fingerprint(self, requests: Sequence[Request], name: str) -> str:
        """Made before transpiling, whose outcome changes with each day's calibration."""
        sampling = self.sampling.shots, self.sampling.mitigation, self.sampling.twirling
        settings = [name, sampling, self.dynamical_decoupling, self.layout]
        # The default adds nothing, so that it also finds entries of version 1, which have no tiles.
        if not self.side_by_side and self.layout is None:
            settings.append("one at a time")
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
