"""Counts words twice, with a pause in which Spark gives idle executors back: `vocabulary.py INPUT`."""

import sys
import time
from operator import add

from pyspark import SparkContext

PAUSE_SECONDS = 10

with SparkContext() as context:
    words = context.textFile(sys.argv[1], minPartitions=8).flatMap(str.split)
    print("words:", words.map(lambda word: (word, 1)).reduceByKey(add, 4).count())
    time.sleep(PAUSE_SECONDS)
    print("lengths:", words.map(len).countByValue())
