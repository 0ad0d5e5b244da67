"""Estimates what a run or a search will cost, by rehearsing it in a temporary folder.

The rehearsal runs the real code, but only a few of each stage's steps, and a few of the frames that are labelled or
scored. It times those, and adds the rest. It reads the real caches, so what they hold costs nothing.
"""
