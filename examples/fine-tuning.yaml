# Starts from the network of convolutional.yaml, all but its two heads, and tells shoes from the rest.
#
#   troupe train examples/convolutional.yaml --model-dir examples/runs/convolutional
#   troupe train examples/fine-tuning.yaml --workers 2 --ps 1 --evaluator --processes
data:
  train:
    images: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
    labels: /usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz
  eval:
    images: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
    labels: /usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz
  label_map: {0: other, 1: other, 2: other, 3: other, 4: other, 5: shoe, 6: other, 7: shoe, 8: other, 9: shoe}
model:
  layers:
    - {type: conv2d, name: conv1, filters: 32, padding: same, activation: relu}
    - {type: max_pool}
    - {type: conv2d, name: conv2, filters: 64, padding: same, activation: relu}
    - {type: max_pool, name: pooled}
    - {type: dense, name: hidden, units: 128, activation: relu}
  head:
    - {type: classifier, name: final_layer, classes: [other, shoe]}
    - {type: classifier, name: aux_logits, classes: [other, shoe], inputs: pooled, weight: 0.4}
  frozen: conv1
warm_start:
  from: runs/convolutional
  variables: "^(?!.*final_layer*|.*aux_logits*)"
optimizer: {type: adam, learning_rate: 0.0005}
train: {batch_size: 128, max_steps: 400}
evaluation:
  every_steps: 100
  exporters: [{type: best, format: onnx}]
