train: images/train
val: images/val
names: [person]
kpt_shape: [13, 3]
flip_idx: [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11]
kpt_names:
  0: [head, left_shoulder, right_shoulder, left_elbow, right_elbow, left_wrist, right_wrist,
    left_hip, right_hip, left_knee, right_knee, left_ankle, right_ankle]
skeleton:
- [1, 2]
- [1, 3]
- [2, 3]
- [2, 8]
- [3, 9]
- [8, 9]
- [2, 4]
- [4, 6]
- [3, 5]
- [5, 7]
- [8, 10]
- [10, 12]
- [9, 11]
- [11, 13]
