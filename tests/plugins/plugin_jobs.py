"""Runs jobs of any kind, and reads their results."""

import json

import numpy as np


def submit(rpc, kind, input="/", **options):
    return rpc.call("submit", kind=kind, input=str(input), options=options)["id"]


def run(rpc, kind, input="/", **options):
    return rpc.call("wait", id=submit(rpc, kind, input, **options))


def finish(rpc, job_id):
    job = rpc.call("wait", id=job_id)
    assert job["state"] == "done", job["error"]
    return job


def train(rpc, kind, input="/", **options):
    return finish(rpc, submit(rpc, kind, input, **options))


def report_of(rpc, job):
    return json.loads(rpc.fetch(job["id"], "report.json"))


def gaussians_of(rpc, job):
    header, _, body = rpc.fetch(job["id"], "model.ply").partition(b"end_header\n")
    names = [line.split()[2] for line in header.decode().splitlines() if line[:9] == "property "]
    return np.frombuffer(body, [(name, "<f4") for name in names])


def needle_share(gaussians, ratio):
    axes = np.sort([gaussians[f"scale_{i}"] for i in range(3)], axis=0)
    return np.mean(axes[2] - axes[1] > np.log(ratio))
