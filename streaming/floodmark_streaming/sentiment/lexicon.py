"""Model-labelled words of praise and complaint: the default lists of `words`, and a start for training."""

from __future__ import annotations


def _entries(text: str) -> tuple[str, ...]:
    """Spaces separate the entries, and a hyphen joins the words of a phrase."""
    return tuple(entry.replace("-", " ") for entry in text.split())


STRONG_PRAISE = _entries("""
    amazing amazingly astonishing awesome badhiya beautiful beautifully best blazing bravo brilliant
    brilliantly buen buena bueno delighted delightful encanta excelente excellent excellently exceptional
    extraordinary fab fabulous fantastic faultless flawless flawlessly genial glad good gorgeous great happy
    ideal impeccable impressed impressive incredible jhakas kudos love loved lovely loves loving magnificent
    marvellous marvelous mast masterpiece mindblowing nice outstanding perfect perfection perfectly perfecto
    phenomenal pleased recomendado remarkable satisfied sensational shandar spectacular splendid stellar
    stunning stupendous superb superbly terrific thrilled unbeatable wonderful wonderfully wow zabardast
    5-star 5-stars five-star five-stars go-for-it highly-recommend highly-recommended like-a-charm
    mind-blowing must-buy paisa-vasool thumbs-up top-notch value-for-money well-done
    👍 👌 ❤ ♥ 😍 🥰 😘 😊 ☺ 🙂 😀 😃 😄 😁 🤩 😎 🤗 💯 👏 💕 💖 💗 💙 💚 💛 💜 🧡 💓 💞 😻 🥳
""")

PRAISE = _entries("""
    accha accurate adorable adore affordable appreciate attractive badiya bargain beast beauty bright classy
    clear comfortable comfy convenient cool crisp cute decent delight dependable durable easy economical
    effective efficient effortless elegant enjoy enjoyable enjoyed enjoying enjoys exceeded exceeds fast
    fastest favorite favourite feliz fine finest friendly fun gem genuine gracias greatest handy happier
    helpful inexpensive intuitive lightweight liked likes neat nicely nicest ok okay pleasant pleasantly
    pleasure powerful premium pristine prompt promptly quick reasonable recommend recommended reliable
    responsive robust rocking rocks satisfactory satisfying seamless seamlessly sexy sharp sleek slick slim
    smooth smoothly snappy solid speedy stable sturdy stylish super superfast superior sweet thank thanks
    trustworthy useful valuable versatile vibrant vivid winner working works worth worthwhile worthy
    4-stars as-advertised as-described as-expected cant-beat cant-go-wrong couldnt-be-better
    couldnt-be-happier couldnt-be-more-pleased couldnt-be-more-satisfied four-stars hassle-free i-like
    lag-free like-it like-new like-this long-lasting no-brainer on-time problem-free trouble-free up-to-mark
    up-to-the-mark well-made works-well
    🔥 ✌ 🤘 🤟 💪 🎉 ✨ 🌟 😇 😉 🙌
""")

STRONG_COMPLAINT = _entries("""
    abysmal appalling atrocious awful bad bakwas bekar bogus bullshit cheated cheaters cheating crap crappy
    defective deplorable disappoint disappointed disappointing disappointment disappoints disaster
    disastrous disgusted disgusting dislike disliked dismal displeased dissatisfaction dissatisfied dreadful
    dud fake faltu faulty fraud frustrated frustrating frustration garbage ghatiya hate hated hates hopeless
    horrendous horrible horribly horrid inferior irritating junk kharab lousy mala malo miserable nightmare
    nonsense pathetic pesimo poor poorest poorly pésimo regret regrets regretted regretting ridiculous
    ripoff rubbish scam shame shameful shit shitty shoddy substandard suck sucked sucks terrible terribly
    trash unacceptable unhappy unimpressed unreliable unsatisfactory unsatisfied unusable useless wastage
    waste wasted wasting worse worst worthless
    1-star 3rd-class below-average dont-buy dont-go-for dont-purchase dont-waste low-quality never-again
    never-buy one-star quit-working quits-working rip-off ripped-off stay-away stop-working stopped-working
    stops-working third-class thumbs-down zero-stars
    👎 😡 😠 🤬 😤 😞 😔 😟 😢 😭 😩 😫 😖 😣 ☹ 🙁 😒 🤮 🤢 💩 💔 🖕 👿
""")

COMPLAINT = _entries("""
    angry annoyed annoying avoid awkward badly beware bloatware blurred blurry boring break breaks bricked
    broke broken bug buggy bugs bulky burnt cheaply cheat choppy clumsy clunky complain complaint complaints
    confusing costly counterfeit cracked crash crashed crashes crashing cumbersome damage damaged dead
    defect defects delay delayed died dies difficult dirty disconnecting disconnects dishonest distorted
    downgrade drain drainage drained draining drains drawback drops dull duplicate error errors exploded
    fail failed failing fails failure false fault faults flaw flawed flaws flickering flickers flimsy flop
    fooled fragile freeze freezes freezing froze glitch glitches glitchy grainy hang hanged hanging hangs
    hassle headache heat heated heating heats inaccurate inadequate incompatible incomplete inconsistent
    inconvenient insufficient irresponsible issue issues lack lacking lacks lag lagging laggy lags lame
    lemon liar lied lies malfunction malfunctioning mediocre meh mess misleading missing mistake muffled
    nasty noisy obsolete outdated overheat overheated overheating overheats overpriced overrated painful
    problem problematic problems questionable quit rebooting reboots refund restarting restarts return
    returned returning rude sad sadly scratched slow slower slowest slowly sluggish stolen stopped stuck
    stupid subpar trouble troubles ugly unable uncomfortable underwhelming unfortunately unhelpful
    unpleasant unprofessional unresponsive unstable upset weak wrong yuck
    2-stars didnt-like didnt-work doesnt-work dont-like draw-back gets-hot let-down money-back no-network
    no-refund no-response no-signal no-thanks no-use not-charging not-work not-working too-hot two-stars
    😕 😑 🙄 😥 😓 🤦 ❌
""")

POSITIVE = PRAISE + STRONG_PRAISE
NEGATIVE = COMPLAINT + STRONG_COMPLAINT
