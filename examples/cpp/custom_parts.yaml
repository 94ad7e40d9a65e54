# For the program of custom_parts.cpp:
#
#   build/release/bin/example_custom_parts train examples/cpp/custom_parts.yaml
data:
  train: {type: wave, points: 2000}
  eval: {type: wave, points: 301}
model:
  layers: [{type: dense, units: 16}, {type: sine}]
  head: {type: huber, delta: 0.5, metrics: close}
optimizer: {type: signum, learning_rate: 0.01, schedule: {type: cosine, steps: 2000}}
train: {max_steps: 2000}
