"""Runs one of our modules as a program: python -m ctxpager.module MODULE [ARGS]..."""

import runpy
import sys

if __name__ == "__main__":
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
