# One model on two devices. With no such GPUs, both segments move to the CPU;
# `--devices gpu:1=gpu:0,gpu:2=gpu:0` puts both on one card. The data is Debian's
# dataset-fashion-mnist.
data:
  train:
    images: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
    labels: /usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz
  eval:
    images: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
    labels: /usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz
model:
  device: /device:GPU:1
  layers:
    - {type: dense, units: 10, activation: relu}
    - {type: dropout, rate: 0.1}
    - {type: dense, units: 20, activation: relu}
    - {type: dropout, rate: 0.1}
    - {type: dense, units: 10, activation: relu}
    - {type: dropout, rate: 0.1}
  head: {type: classifier, device: "/device:GPU:2"}
optimizer: {type: adagrad, learning_rate: 0.1}
train: {batch_size: 128, epochs: 3}
