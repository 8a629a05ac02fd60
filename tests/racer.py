"""What each process of a race runs. It imports little, so that it starts quickly."""

import httpx


def race(url, barrier, requests):
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
        return [(barrier.wait(60), http.post(path, json=body).status_code)[1] for path, body in requests]
