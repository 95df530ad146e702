# WeatherBench 2's ERA5, read from its public bucket. It needs the `cloud` extra.
#   kedro run --env=weatherbench2 --pipeline=selection
input: gs://weatherbench2/datasets/era5/1959-2022-6h-64x32_equiangular_conservative.zarr
variables:
  - 2m_temperature
  - total_cloud_cover
  - 10m_u_component_of_wind
  - 10m_v_component_of_wind
  - total_precipitation_6hr
  - toa_incident_solar_radiation
read:
  anonymous: true
  period: 1979/2021
split:
  train: 1979/2017
  validation: 2018/2019
  test: 2020/2021
