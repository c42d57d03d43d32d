from inspector import Pipeline, open_dataset
from inspector.visualization.stages import epoch_in_view, shows_own_image


def test_an_epoch_is_found_in_which_a_mosaic_shows_its_own_image(samples):
    data = open_dataset(samples / "scenes")
    pipeline = Pipeline(data, "yolov5")
    cropped = next(trace for trace in map(pipeline.trace, range(60)) if not shows_own_image(trace))
    from_this_image = data.image_of[cropped.objects.row] == cropped.index
    assert (cropped.objects.visible[from_this_image] < 0.5).all()
    epoch = epoch_in_view(pipeline, cropped.index)
    assert epoch > 0 and shows_own_image(pipeline.trace(cropped.index, epoch))
