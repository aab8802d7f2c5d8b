"""The models' equations in plain double-precision NumPy. Shares no code with the package."""

import numpy as np


def _normal(table):
    return table / table.sum(axis=-1, keepdims=True)


def one_coin(task, worker, label, n_classes, atoms, weights, sweeps=200):
    """Belief propagation with every message spelled out."""
    n, edges = task.max() + 1, np.arange(len(task))
    named = np.eye(n_classes, dtype=bool)[label]
    wrong = (1 - atoms) / (n_classes - 1)
    to_worker = np.full(named.shape, 1 / n_classes)
    for _ in range(sweeps):
        x = to_worker[edges, label][:, None]
        factors = x * atoms + (1 - x) * wrong
        to_task = np.empty(named.shape)
        for e in edges:
            others = weights * factors[(worker == worker[e]) & (edges != e)].prod(axis=0)
            to_task[e] = _normal(np.where(named[e], others @ atoms, others @ wrong))
        for e in edges:
            to_worker[e] = _normal(to_task[(task == task[e]) & (edges != e)].prod(axis=0))
    return _normal(np.array([to_task[task == i].prod(axis=0) for i in range(n)]))


def confusion_sweep(task, worker, label, beliefs):
    """One sweep from `beliefs` (tasks by classes), recounting each worker without each task."""
    n, k = beliefs.shape
    crowd = (beliefs[task, label].sum() + 2) / (len(task) + 3)
    errors = _normal((1 + beliefs[task].T @ np.eye(k)[label]) * (1 - np.eye(k)))
    usual = (np.bincount(label, minlength=k) + 1) / (len(task) + k)
    renewed = np.tile(1 + beliefs.sum(axis=0), (n, 1))
    for i, u, a in zip(task, worker, label, strict=True):
        own = (task != i) & (worker == u)
        asked, given = (beliefs[task[rows]].sum(axis=0) for rows in (own, own & (label == a)))
        right = (beliefs[task[own], label[own]].sum() + 4 * crowd) / (own.sum() + 4)
        habit = ((own & (label == a)).sum() / usual[a] + 2 * k) / (own.sum() + 2 * k)
        coin = np.minimum(habit * np.where(np.arange(k) == a, right, (1 - right) * errors[:, a]), 1)
        renewed[i] *= (given + 2.5 * k * coin) / (asked + 2.5 * k)
    return _normal(renewed)
