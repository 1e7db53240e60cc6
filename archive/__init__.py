"""Finished work: opening saved runs and studies, and comparing them as tries."""
