# One line per node that runs. Set `kedro` to INFO to see every load and save.
version: 1
disable_existing_loggers: false
formatters:
  plain:
    format: "%(message)s"
handlers:
  console:
    class: logging.StreamHandler
    formatter: plain
    stream: ext://sys.stdout
loggers:
  fieldsift:
    level: INFO
  kedro:
    level: WARNING
  kedro.pipeline.node:
    level: CRITICAL  # It would repeat the error that ends a run.
root:
  level: WARNING
  handlers: [console]
