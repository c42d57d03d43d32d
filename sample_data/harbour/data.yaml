train: images/train
val: images/val
names: [boat, ship, car]
