"""Workers that keep a record of every reply, to compare with the database after a fault."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import asktell
from helpers import unique_name

RANDOM_SEARCH = {"design": "random", "surrogate": "none"}


class Fleet:
    """Half of the workers share a study with the GP, and half one with random search."""

    def __init__(self, url, workers):
        client, space = asktell.Client(url), {"x": asktell.Float(0, 1), "y": asktell.Float(0, 1)}
        self.studies = [
            client.create_study(unique_name(), space, minimize="loss", seed=1, method=method)
            for method in (RANDOM_SEARCH, None)
        ]
        self.acknowledged, self._workers, self._stopping = [], workers, threading.Event()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(self._workers)
        self._jobs = [self._pool.submit(self._work, number) for number in range(self._workers)]
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for job in self._jobs:
            job.result()
        self._pool.shutdown()

    def _work(self, number):
        study, rng = self.studies[number % 2], random.Random(number)
        while not self._stopping.is_set():
            if rng.random() < 0.2:  # only its request_id keeps this one from being stored twice
                told = study.add({"x": rng.random(), "y": rng.random()}, rng.random())
            else:
                trial = study.ask(worker=str(number))
                told = study.tell(trial, (trial.params["x"] - 0.3) ** 2 + rng.random())
                assert told.params == trial.params
            self.acknowledged.append(told)

    def wait_for(self, more):
        wanted = len(self.acknowledged) + more
        while len(self.acknowledged) < wanted:
            time.sleep(0.005)
            for job in self._jobs:
                if job.done():
                    job.result()

    def check(self):
        """What is stored is what was acknowledged: nothing lost, doubled or left pending."""
        for study in self.studies:
            stored = study.trials()
            told = [trial for trial in self.acknowledged if trial.study_uid == study.uid]
            assert stored == sorted(told, key=lambda trial: trial.id)
            assert len({tuple(trial.params.values()) for trial in stored}) == len(stored)
        print(f"{len(self.acknowledged)} results were acknowledged, and all are stored once")
