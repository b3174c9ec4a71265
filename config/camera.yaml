# A camera and a detector, with the pose of each picture: "where did I see a coffee machine?"
# The camera needs the `camera` extra; see docs/camera.md.
/**:
  ros__parameters:
    channels:
      pose: {tf: [map, base_link]}
      camera: {topic: camera/image_raw/compressed}
      seen: {topic: detections}   # vision_msgs detections, or a String topic
