"""A loopback stand-in for IBM's service, which the real client reaches over HTTP.

It decodes what it is sent, refuses what the service would, and simulates the rest with readout
errors that differ on every qubit, and gate errors that differ on every coupler. It shares no
code with the plugin. Time is virtual: it passes only through `StandIn.sleep`, which stands in for
the plugin's pauses.

Charges follow IBM's guides "Workload usage" (estimate-job-run-time), "Maximum execution time" and
"Migrate to resource units".
"""

import json
import re
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import inf, prod
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from urllib.request import urlopen

import jwt
import networkx as nx
import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import fake_provider
from qiskit_ibm_runtime.fake_provider.executor.broadcast_sample import broadcast_sample
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS

API_KEY = "stand-in-key-7f3a9c51e2"
INSTANCE = "crn:v1:bluemix:public:quantum-computing:us-east:a/1:2::"
PAID_INSTANCE = "crn:v1:bluemix:public:quantum-computing:us-east:a/1:3::"
UNITS_PER_SECOND = 0.0167
# The client uses a URL as it stands only if it holds this word.
API_PATH = "/experimental"

SNAPSHOTS = {
    "ibm_brisbane": fake_provider.FakeBrisbane,
    "ibm_torino": fake_provider.FakeTorino,
    "ibm_kingston": fake_provider.FakeKingston,
    "ibm_fez": fake_provider.FakeFez,
    "ibm_perth": fake_provider.FakePerth,
    "ibm_oslo": fake_provider.FakeOslo,
    "ibm_miami": fake_provider.FakeMiami,
}
ENDED = ("Completed", "Failed", "Cancelled")


class Refusal(Exception):
    """An HTTP status and a message. With no status, the connection is dropped."""


@dataclass
class Job:
    id: str
    device: str
    tags: list
    program: object
    max_seconds: float
    submitted_at: float
    instance: str
    ended_at: float = inf
    status: str = "Queued"
    reason: dict | None = None
    result: str = ""
    charged: float = 0

    @property
    def circuits(self):
        return sum(prod(item.shape) for item in self.program.items)

    @property
    def executions(self):
        return self.circuits * self.program.shots

    @property
    def result_bits(self):
        per_shot = sum(prod(item.shape) * item.circuit.num_clbits for item in self.program.items)
        return per_shot * self.program.shots


class StandIn:
    def __init__(self):
        self.reset()
        self.access_token = jwt.encode(
            {"iat": int(time.time()), "exp": int(time.time()) + 3600}, "signature" * 4
        )
        self._rng = np.random.default_rng(0)
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def reset(self):
        self.queues = {"ibm_brisbane": 12, "ibm_perth": 3}
        """Each device of the free instance, and the length of its queue."""
        self.paid_queues = {}
        """The same for a paid instance. An instance without devices is not listed."""
        self.jobs = []
        self.posts = 0
        self.faults = {}
        """For a route, what goes wrong on its next requests: (when, status), where ``when`` is
        ``"before"`` or ``"after"`` the service acts."""
        self.now = 0.0
        self.queue_seconds = 0
        self.listing_delay = 0
        self.charge_delay = 0
        """How long a job's usage stays pending after it ends."""
        self.units = {"seconds", "ru"}
        """In which usage is reported."""
        self.slowness = 1
        """Multiplies the time that shots take."""
        self.on_sleep = self.on_request = lambda: None
        self.failing = set()
        self.quota = 600.0
        self.max_executions = 10_000_000
        self.max_payload = 300e6
        self.readout_errors = 0.0
        """Scales `flip_rates`."""
        self.gate_errors = 0.0
        """Scales the chance that a two-qubit gate scrambles all the qubits that it is tied to."""
        self.stuck = set()
        """Qubits that read 0, whatever their state."""
        self.idling = None
        """What qubits do during a delay, as an `Idling`. By default they do nothing."""
        self.max_result_bits = 250e6
        self.recalibrate = lambda properties: properties

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def environment(self):
        """The client's standard variables, with every address that it uses pointed here."""
        return {
            "QISKIT_IBM_TOKEN": API_KEY,
            "QISKIT_IBM_INSTANCE": INSTANCE,
            "QISKIT_IBM_URL": self.url + API_PATH,
            **dict.fromkeys(["IAM_URL", "GLOBAL_SEARCH_URL", "GLOBAL_CATALOG_URL"], self.url),
            "no_proxy": "*",
        }

    @property
    def charged(self):
        return sum(job.charged for job in self.jobs)

    def sleep(self, seconds):
        self.now += seconds
        self.on_sleep()

    def run_everything(self):
        """Let a day pass."""
        for _ in range(2):
            self.now += 43_200
            for job in self.jobs:
                self._advance(job)

    def wait_until_idle(self):
        """Return once every request that has arrived is answered."""
        urlopen(f"{self.url}/sleep/0").close()
        while any("process_request" in thread.name for thread in threading.enumerate()):
            time.sleep(0.005)

    def flip_rates(self, qubit):
        return self.readout_errors * np.array(
            [0.02 + 0.02 * (qubit % 3), 0.05 + 0.03 * (qubit % 5)]
        )

    def answer(self, method, url, body, authorization, instance):
        parts = urlsplit(url)
        path = parts.path.removeprefix(API_PATH)
        route, match = next(
            (name, match)
            for name, pattern in _ROUTES.items()
            if (match := re.fullmatch(pattern, f"{method} {path}"))
        )
        with self._lock:
            if route not in ("token", "sleep") and authorization != f"Bearer {self.access_token}":
                raise Refusal(401, f"Unknown credentials: {authorization}")
            self.posts += route == "submit"
            when, status = self.faults[route].pop(0) if self.faults.get(route) else (None, None)
            # Like a careless gateway, it quotes credentials in its errors.
            fault = Refusal(status, f"Injected fault for {authorization} of {API_KEY}")
            if when == "before":
                raise fault
            details = {"body": body, "query": parts.query, "instance": instance}
            reply = getattr(self, f"_{route}")(*match.groups(), **details)
            self.on_request()
            if when == "after":
                raise fault
            return reply

    def _token(self, body, **_):
        if parse_qs(body.decode())["apikey"] != [API_KEY]:
            raise Refusal(400, f"No such API key: {body.decode()}")
        return {"access_token": self.access_token}

    def _sleep(self, seconds, **_):
        self.sleep(float(seconds))
        return {}

    def _search(self, **_):
        plans = {PAID_INSTANCE: "paygo", INSTANCE: "open"}
        allocated = {"tags": [], "doc": {"extensions": {"allocated": True}}}
        return {
            "items": [
                {"crn": crn, "name": plan, "service_plan_unique_id": plan} | allocated
                for crn, plan in plans.items()
                if self._queues(crn)
            ]
        }

    def _plan(self, plan, **_):
        pricing = {"type": "free" if plan == "open" else "paygo"}
        return {"overview_ui": {"en": {"display_name": plan}}, "metadata": {"pricing": pricing}}

    def _queues(self, instance):
        return self.paid_queues if instance == PAID_INSTANCE else self.queues

    def _devices(self, instance, **_):
        queues, online = self._queues(instance), {"status": {"name": "online"}}
        return {"devices": [{"name": d, "queue_length": n} | online for d, n in queues.items()]}

    def _describe(self, name, what, instance, **_):
        if what == "status":
            return {"state": True, "status": "active", "length_queue": self._queues(instance)[name]}
        document = _document(name, what)
        return self.recalibrate(document) if what == "properties" else document

    def _usage(self, instance, **_):
        if instance == PAID_INSTANCE:
            return {"usage_limit_reached": False}
        reply = {"usage_limit_reached": self.charged >= self.quota}
        for unit in self.units:
            rate = UNITS_PER_SECOND if unit == "ru" else 1
            reply[f"usage_limit_{unit}"] = rate * self.quota
            reply[f"usage_consumed_{unit}"] = rate * self.charged
        return reply

    def _submit(self, body, instance, **_):
        if sum(job.submitted_at > self.now - 60 for job in self.jobs) >= 5:
            raise Refusal(429, "Five submissions a minute")
        if len(body) > self.max_payload:
            raise Refusal(413, "Payload too large")
        sent = json.loads(body)
        if sent["program_id"] != "executor" or "session_id" in sent:
            raise Refusal(400, "Only the executor, and no sessions on the open plan")
        converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS["v2.0"]
        program, _ = converter.decoder(converter.model.model_validate(sent["params"]))
        limit = sent.get("cost", inf)
        name = f"job{len(self.jobs)}"
        job = Job(name, sent["backend"], sent["tags"], program, limit, self.now, instance)
        self._check_limits(job)
        self.jobs.append(job)
        return {"id": job.id, "backend": job.device}

    def _check_limits(self, job):
        if job.executions > self.max_executions:
            raise Refusal(400, "Too many executions")
        if 3 * 3600 < job.max_seconds < inf:
            raise Refusal(400, "A job may take three hours")
        load = Counter()
        for item in job.program.items:
            for name, qubits in _steps(item.circuit):
                if not _target(job.device).instruction_supported(name, qubits):
                    raise Refusal(400, f"{job.device} has no {name} on {qubits}")
                load.update(dict.fromkeys(qubits, prod(item.shape)))
            delays = [step.params[0] for step in item.circuit.get_instructions("delay")]
            if any(samples % _target(job.device).pulse_alignment for samples in delays):
                raise Refusal(400, "A delay is off the device's grid")
        if max(load.values()) > 26.8e6:
            raise Refusal(400, "Too many control instructions")

    def _list(self, query, instance, **_):
        tags = set(parse_qs(query)["tags"])
        found = [
            self._status(job.id, instance)
            for job in self.jobs
            if job.submitted_at + self.listing_delay <= self.now
            and job.instance == instance
            and tags <= set(job.tags)
        ]
        return {"jobs": found, "count": len(found)}

    def _status(self, id, instance, **_):
        self._advance(job := self._job(id, instance))
        state = {"status": job.status} | (job.reason or {})
        return {"id": id, "backend": job.device, "program": {"id": "executor"}, "state": state}

    def _results(self, id, instance, **_):
        return self._job(id, instance).result

    def _metrics(self, id, instance, **_):
        job = self._job(id, instance)
        is_final = self.now >= job.ended_at + self.charge_delay
        seconds = job.charged if is_final else 0
        units = {"value": UNITS_PER_SECOND * seconds, "unit": "resource_units"}
        usage = units | {
            "status": "complete" if is_final else "pending",
            "details": [units | {"metric": {"id": "qpu", "value": seconds}}],
        }
        if "seconds" in self.units:
            usage["qpu_charge_time_seconds"] = seconds
        return {"usage": usage}

    def _cancel(self, id, instance, **_):
        if (job := self._job(id, instance)).status in ENDED:
            raise Refusal(409, "The job has ended")
        job.status, job.ended_at = "Cancelled", self.now
        return {}

    def _job(self, id, instance):
        for job in self.jobs:
            if (job.id, job.instance) == (id, instance):
                return job
        raise Refusal(404, "No such job")

    def _advance(self, job):
        is_due = self.now >= job.submitted_at + self.queue_seconds and self.charged < self.quota
        if job.status not in ENDED and is_due:
            self._execute(job)

    def _execute(self, job):
        shot_seconds = sum(
            prod(item.shape) * _seconds_per_shot(item.circuit, job.device)
            for item in job.program.items
        )
        seconds, job.ended_at = 2 + self.slowness * job.program.shots * shot_seconds, self.now
        if job.id in self.failing:  # A system error costs nothing.
            job.status, job.reason = "Failed", {"reason": "Control fault", "reason_code": 9999}
        elif job.result_bits > self.max_result_bits:
            job.status, job.reason = "Failed", {"reason": "Result too large", "reason_code": 5302}
            job.charged = seconds
        elif seconds > job.max_seconds:
            job.status, job.reason = "Cancelled", {"reason": "Ran too long", "reason_code": 1305}
            job.charged = job.max_seconds
        else:
            job.status, job.charged = "Completed", seconds
            job.result = QuantumProgramResultModel(
                data=[self._simulate(item, job.program.shots) for item in job.program.items],
                metadata={"chunk_timing": []},
                passthrough_data=job.program.passthrough_data,
                semantic_role=job.program._semantic_role,
            ).model_dump_json()

    def _simulate(self, item, shots):
        if hasattr(item, "samplex"):
            item.samplex.finalize()
            results = broadcast_sample(item.samplex, item.samplex_arguments, item.shape, self._rng)
            values = results.pop("parameter_values")
        else:
            results, values = {}, item.circuit_arguments
        values = values.reshape(prod(item.shape), -1)
        waits = self.idling and "delay" in item.circuit.count_ops()
        sample = self.idling.sample if waits else self._sample_gates
        bits, qubits = sample(item.circuit, values, shots, self._rng)
        rates = np.array([self.flip_rates(qubit) for qubit in qubits])
        bits ^= self._rng.random(bits.shape) < np.where(bits, rates[:, 1], rates[:, 0])
        bits &= [qubit not in self.stuck for qubit in qubits]
        results[item.circuit.cregs[0].name] = bits.reshape(*item.shape, shots, -1)
        tensors = {name: CompressedTensorModel.from_numpy(v) for name, v in results.items()}
        return {"results": tensors, "metadata": {}}

    def _sample_gates(self, circuit, values, shots, rng):
        """(rows, shots, bits), and the qubit behind each bit."""
        bits, qubits = np.zeros((len(values), shots, circuit.num_clbits), bool), {}
        pairs, simulated = [on for _, on in _steps(circuit) if len(on) == 2], []
        for part in _independent_parts(circuit):
            gates, read = _alone(circuit, part)
            chances = next((own for other, own in simulated if other.data == gates.data), None)
            if chances is None:
                chances = _probabilities(gates, circuit.parameters, values)
                simulated.append((gates, chances))
            errors = [0.002 * (1 + sum(on) % 7) for on in pairs if on[0] in part]
            kept = prod(1 - self.gate_errors * error for error in errors)
            chances = kept * chances + (1 - kept) / chances.shape[1]
            outcomes = np.array([rng.choice(len(row), shots, p=row) for row in chances])
            bits[:, :, list(read)] = outcomes[..., None] >> np.arange(len(read)) & 1
            qubits |= read
        return bits, [qubits[bit] for bit in sorted(qubits)]


_ROUTES = {
    "token": "POST /identity/token",
    "search": "POST /v3/resources/search",
    "plan": "GET /(open|paygo)",
    "sleep": r"GET /sleep/([\d.]+)",
    "devices": "GET /backends",
    "describe": r"GET /backends/(\w+)/(\w+)",
    "usage": "GET /instances/usage",
    "submit": "POST /jobs",
    "list": "GET /jobs",
    "status": r"GET /jobs/(\w+)",
    "results": r"GET /jobs/(\w+)/results",
    "metrics": r"GET /jobs/(\w+)/metrics",
    "cancel": r"POST /jobs/(\w+)/cancel",
}


_HEADERS = ("Authorization", "Service-CRN")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if len(body) < int(self.headers.get("Content-Length", 0)):
            return
        request = self.command, self.path, body, *map(self.headers.get, _HEADERS)
        try:
            status, reply = 200, self.server.stand_in.answer(*request)
        except Refusal as refusal:
            status, reply = refusal.args[0], {"errors": [{"message": refusal.args[1]}]}
        if status is not None:
            content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            with suppress(ConnectionError):  # The client was killed.
                self.end_headers()
                self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@cache
def _target(device):
    return SNAPSHOTS[device]().target


@cache
def _document(device, what):
    snapshot = SNAPSHOTS[device]
    file = snapshot.conf_filename if what == "configuration" else snapshot.props_filename
    return json.loads(Path(snapshot.dirname, file).read_bytes()) | {"backend_name": device}


def _seconds_per_shot(circuit, device):
    """The repetition delay, which the configuration gives in microseconds, and the circuit."""
    delay = 1e-6 * _document(device, "configuration")["default_rep_delay"]
    return delay + circuit.estimate_duration(_target(device))


def _steps(circuit):
    return [
        (step.name, tuple(circuit.find_bit(qubit).index for qubit in step.qubits))
        for step in circuit.data
        if step.name != "barrier"
    ]


def _independent_parts(circuit):
    steps = [(name, on) for name, on in _steps(circuit) if name != "delay"]
    graph = nx.Graph((on[0], on[-1]) for _, on in steps)
    read = {on[0] for name, on in steps if name == "measure"}
    # In the order of first use, copies of one circuit look alike, and are simulated once.
    parts = [part for part in nx.connected_components(graph) if part & read]
    return [[qubit for qubit in graph if qubit in part] for part in parts]


def _alone(circuit, part):
    """A part as a circuit of its own, and the qubit behind each bit that it gives."""
    gates, read = QuantumCircuit(len(part)), {}
    place = {circuit.qubits[qubit]: index for index, qubit in enumerate(part)}
    for step in circuit.data:
        if step.name in ("barrier", "delay") or step.qubits[0] not in place:
            continue
        if step.name == "measure":
            read[circuit.find_bit(step.clbits[0]).index] = part[place[step.qubits[0]]]
        else:
            gates.append(step.operation, [place[qubit] for qubit in step.qubits])
    gates.save_probabilities([part.index(qubit) for qubit in read.values()])
    return gates, read


def _probabilities(gates, parameters, values):
    """For each row, the ideal chance of each outcome."""
    columns = dict(zip(parameters, values.T.tolist(), strict=True))
    binds = {parameter: columns[parameter] for parameter in gates.parameters}
    # Left to choose, Aer takes all rows for Clifford circuits if the first is one.
    simulator = AerSimulator(method="statevector", runtime_parameter_bind_enable=True)
    result = simulator.run(gates, parameter_binds=[binds], shots=1).result()
    chances = np.array([result.data(row)["probabilities"] for row in range(len(result.results))])
    chances /= chances.sum(axis=1, keepdims=True)
    return np.broadcast_to(chances, (len(values), chances.shape[1]))
