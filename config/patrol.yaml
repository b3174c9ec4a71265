# A Nav2 robot on patrol: where it is on the map, and what its lidar sees there.
/**:
  ros__parameters:
    channels:
      pose: {tf: [map, base_link]}
      scan: {topic: scan}
