# Every parameter has its default in its model, and docs/parameters.md lists them all.
# Put your own values in conf/local/parameters.yml, which git ignores. For example:
#
# input: /archive/era5/*.nc
# variables: t2m u10 v10 tp
# effort: standard
# selection:
#   keep: 2
