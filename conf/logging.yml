# One line per node that runs. Set `kedro` to INFO to see every load and save.
version: 1
disable_existing_loggers: false
handlers:
  progress: {class: logging.StreamHandler, stream: "ext://sys.stdout"}
  complaints: {class: logging.StreamHandler, level: WARNING}
loggers:
  fieldsift: {level: INFO, handlers: [progress], propagate: false}
  kedro: {level: WARNING, handlers: [progress], propagate: false}
  kedro.pipeline.node: {level: CRITICAL}  # It would repeat the error that ends a run.
root:
  handlers: [complaints]
