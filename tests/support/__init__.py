"""Helpers for the test suites, the demo and the benchmarks."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
