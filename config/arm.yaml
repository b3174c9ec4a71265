# An arm with a force sensor at the wrist: its posture, and the contacts that it makes.
# Mark each attempt with ~/begin_episode and ~/end_episode to recall attempts like this one.
/**:
  ros__parameters:
    sampling: {rate: 20.0}
    channels:
      posture:
        topic: joint_states
        # Without this list, every joint that is heard in the first second is used.
        # joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint]
      force:
        topic: force_torque_sensor_broadcaster/wrench
        reduce: [mean, peak]   # The peak keeps a knock that is shorter than a sample.
        weight: 2.0
