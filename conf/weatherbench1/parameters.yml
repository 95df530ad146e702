# WeatherBench 1 as downloaded: a folder for each variable, a file for each year, and constants.
#   kedro run --env=weatherbench1 --pipeline=selection --params input=/path/to/5.625deg
input: data/01_raw/weatherbench/5.625deg
variables: t2m tcc u10 v10 tp tisr
read:
  period: 1979-01-02/  # The accumulations tp and tisr lack the first hours.
split:
  train: 1979/2015
  validation: "2016"
  test: 2017/2018
