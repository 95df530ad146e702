# The published setup of Farokhmanesh et al. (2023), on WeatherBench at 1.40625 degrees:
#   kedro run --env=paper --pipeline=training --params input=/path/to/1.40625deg
input: data/01_raw/weatherbench/1.40625deg
variables: t2m tcc u10 v10 tp tisr
split:
  train: 1979/1998
  validation: 1999/2001
  test: 2002/2018

selection:
  keep: 3
  strategy: iterative
  free_context: false
  area_weighted: false
  network: &network
    width: 64
    batch_norm: true
    pad_each_layer: true
    dropout: 0.1  # Only the UNet has it. The paper gives no rate.
  recipe: &recipe
    epochs: 5
    batch_size: 11
    crop: null
    optimizer: adamw
    learning_rate: 1.0e-4
    weight_decay: 0.01
    warmup: 0
    final_rate: 1
    validations: 5
    tuned: false
  v2v:
    recipe: {learning_rate: 1.0e-4, warmup: 0, final_rate: 1}

training:
  free_context: false
  climatology: false
  area_weighted: false
  fallback: false
  network: *network
  recipe:
    <<: *recipe
    epochs: 70
    validations: 70
    patience: null

studies:
  seeds: 10
  convergence: 14  # 70 epochs against 5
