"""Runs steps on a Dask cluster, with no disk in common.

Dask places each step and carries its values. On the node, the step runs in one of our own worker
processes, so that it is captured, isolated and cancelled just as it is locally.
"""
