"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of the gradients' covariance.

Neighbouring cells are nearly collinear inputs, on which plain Adam needs many times the steps.
"""

import numpy as np

_MOMENTUM, _SMOOTHING = 0.85, 0.99
_STEPS_PER_BASIS = 40


class Soap:
    def __init__(self, weights: np.ndarray) -> None:
        self.weights = weights
        self.steps = 0
        self.mean, self.square = np.zeros_like(weights), np.zeros_like(weights)
        self.covariances = [np.zeros((size, size), np.float32) for size in weights.shape]
        self.bases = [np.eye(size, dtype=np.float32) for size in weights.shape]

    def step(self, gradient: np.ndarray, rate: float) -> None:
        """Move `weights`, in place."""
        self.steps += 1
        if self.steps % 2 or self.steps < _STEPS_PER_BASIS:
            for covariance, side in zip(self.covariances, (gradient, gradient.T), strict=True):
                covariance *= 0.98
                covariance += side @ side.T
        if self.steps in (1, 4, 12) or self.steps % (_STEPS_PER_BASIS << self.steps // 400) == 0:
            self._turn()
        left, right = self.bases
        turned = left.T @ gradient @ right
        self.mean += (1 - _MOMENTUM) * (turned - self.mean)
        self.square += (1 - _SMOOTHING) * (turned * turned - self.square)
        rate *= (1 - _SMOOTHING**self.steps) ** 0.5 / (1 - _MOMENTUM**self.steps)
        self.weights -= left @ (rate * self.mean / (np.sqrt(self.square) + 1e-8)) @ right.T

    def _turn(self) -> None:
        bases = [np.linalg.eigh(covariance)[1] for covariance in self.covariances]
        left, right = (new.T @ old for new, old in zip(bases, self.bases, strict=True))
        self.mean = left @ self.mean @ right.T
        self.square = left**2 @ self.square @ right.T**2
        self.bases = bases
