from prices import discounted, shipping


def test_a_small_order_pays_for_shipping():
    assert shipping(4999) == 495


def test_shipping_is_free_from_the_threshold():
    assert shipping(5000) == 0


def test_a_discount():
    assert discounted(2000, 25) == 1500


def test_half_a_cent_is_rounded_up():
    assert discounted(1005, 50) == 503
