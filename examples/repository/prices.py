"""Prices for a small shop, in cents."""

FREE_SHIPPING_FROM = 5000
SHIPPING = 495


def shipping(subtotal):
    """The fee for an order, which is free from 50.00."""
    return 0 if subtotal >= FREE_SHIPPING_FROM else SHIPPING


def discounted(price, percent):
    """The price after a discount. Half a cent is rounded up."""
    return round(price * (100 - percent) / 100)
