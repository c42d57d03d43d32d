train: images/train
val: images/val
names:
  0: sailboat
  1: tree
  2: bird
  3: balloon
  4: buoy
  5: house
  6: kite
  7: pole
  8: ship
  9: lighthouse
  10: whale
