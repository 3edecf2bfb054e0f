"""Taggers: functions that give each document a score, which becomes a corpus column and a filter key."""
