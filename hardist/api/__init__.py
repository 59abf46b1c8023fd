"""The verbs. The command line is a thin layer over them.

Paths may be local, or fsspec URLs such as `s3://bucket/clips.csv`. Bad input raises `InputError`, and other explained
failures `HardistError`. Every verb that does work takes the keywords of `hardist.api.options.Options`.
"""
