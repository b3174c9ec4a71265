# The simulated robot of the demo.
/**:
  ros__parameters:
    vigilance: 0.97
    channels:
      pose:
        topic: odom
        weight: 2
        fields: [pose.pose.position.x, pose.pose.position.y]
      scan:
        topic: scan
      appearance:
        topic: appearance
