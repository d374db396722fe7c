from decimal import Decimal

import pytest

from floodmark.jobs.reviews.prices import Price, parse_price


@pytest.mark.parametrize(
    ("text", "amount", "currency"),
    [
        ("Rs. 7,499.00", "7499", "INR"),
        ("Rs.7499", "7499", "INR"),
        ("Rs .99", "0.99", "INR"),
        ("₹1,29,999", "129999", "INR"),
        ("MRP: ₹ 1.5 lakh", "150000", "INR"),
        ("$199.99", "199.99", "USD"),
        ("US $1,299", "1299", "USD"),
        ("$20 CAD", "20", "CAD"),
        ("1.299,00 €", "1299", "EUR"),
        ("1.299 EUR", "1299", "EUR"),
        ("199,9€", "199.9", "EUR"),
        ("299,- €", "299", "EUR"),
        ("CHF 1’299.50", "1299.5", "CHF"),
        ("₩350,000", "350000", "₩"),
        ("7499/-", "7499", None),
        ("12 999", "12999", None),
        ("12\u202f999,50", "12999.5", None),
        ("10k", "10000", None),
        ("7.5K", "7500", None),
        ("1.250k", "1250", None),
        ("2000.0", "2000", None),
        ("0.999", "0.999", None),
        ("1299.999", "1299.999", None),
    ],
)
def test_a_price_is_read_as_shops_write_it(text, amount, currency):
    assert parse_price(text) == Price(Decimal(amount), currency)


@pytest.mark.parametrize(
    "text", ["", "N/A", "-5", "100-200", "$100 $200", "16GB", "20% off", "1.2.3", "1,2,3", "1e9", "9" * 99]
)
def test_anything_else_is_no_price(text):
    assert parse_price(text) is None
