# A convolutional network on Debian's dataset-fashion-mnist, with auxiliary logits.
data:
  train:
    images: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
    labels: /usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz
  eval:
    images: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
    labels: /usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz
model:
  layers:
    - {type: conv2d, name: conv1, filters: 32, padding: same, activation: relu}
    - {type: max_pool}
    - {type: conv2d, name: conv2, filters: 64, padding: same, activation: relu}
    - {type: max_pool, name: pooled}
    - {type: dense, name: hidden, units: 128, activation: relu}
  head:
    - {type: classifier, name: final_layer}
    - {type: classifier, name: aux_logits, inputs: pooled, weight: 0.4}
optimizer:
  type: adam
  learning_rate: 0.002
  schedule: {type: cosine, steps: 2345, warmup_steps: 50}
train: {batch_size: 128, epochs: 5}
