"""The ZeroMQ server. It only moves bytes: jobs are decoded and run in a worker process."""
