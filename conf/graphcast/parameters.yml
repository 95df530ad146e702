# GraphCast's forecasts brought to ERA5, both from WeatherBench 2. It needs the `cloud` extra.
# The two stores share a 0.25 degree grid, so this learns a correction; a coarser `coarse` is
# also sharpened. For GraphCast's own files, give their dates in coarse_read.start.
#   kedro run --env=graphcast --pipeline=super-resolution
input: gs://weatherbench2/datasets/era5/1959-2023_01_10-wb13-6h-1440x721_with_derived_variables.zarr
variables: 2m_temperature
read:
  anonymous: true
  period: 2019-11-17/2021-01
split:
  train: 2019-11/2020-10
  validation: 2020-11
  test: 2020-12/2021-01
super_resolution:
  coarse: gs://weatherbench2/datasets/graphcast/2020/date_range_2019-11-16_2021-02-01_12_hours_derived.zarr
  coarse_read: {anonymous: true}
  lead: 24
