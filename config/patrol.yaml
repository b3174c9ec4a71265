# A Nav2 robot on patrol: where it is on the map, and what its lidar sees there.
/**:
  ros__parameters:
    vigilance: 0.97    # Places of a few metres; the default gives a handful for the whole site.
    # One sample twice a second, whether the robot drives or stands.
    sampling: {rate: 2.0}
    markers: {channel: place}
    channels:
      place:
        topic: amcl_pose
        fields: [pose.pose.position.x, pose.pose.position.y]
        weight: 2.0
        resolution: 0.2
        scale: 20.0      # About the size of the site in metres, so that places keep their size.
        frame_id: map
        hold: true       # amcl is silent while the robot stands still.
        required: true   # Learn nothing until the robot is localised.
      heading:
        topic: amcl_pose
        fields: [pose.pose.orientation.yaw]
        weight: 0.0      # Remembered for driving back there, with no say in the categories.
        hold: true
      scan:
        topic: scan
        bins: 24
