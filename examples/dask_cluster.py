"""Runs a study's trials on a Dask cluster. Start `asktell serve`, then: python examples/dask_cluster.py

Only this process talks to the server. The cluster's machines need the asktell client installed.
"""

import time

from distributed import Client, LocalCluster

import asktell


def simulate(angle: float, thickness: float) -> float:
    time.sleep(0.2)
    return (angle - 12) ** 2 / 100 + (thickness - 0.4) ** 2


def main() -> None:
    parameters = {"angle": asktell.Float(0, 45), "thickness": asktell.Float(0.1, 1)}
    study = asktell.Client().create_study("wing", parameters, minimize="drag", budget=24)
    # Any other cluster, such as one from dask-jobqueue, goes in the same place.
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as dask,
    ):
        print(study.optimize(simulate, executor=dask.get_executor(), workers=4))


if __name__ == "__main__":
    main()
