"""GTF and GFF3 files as they are published and edited."""

import pandas as pd
import pytest

from scmrec.features.io._genes import intervals_in_var, read_genes
from scmrec.features.io._peaks import overlaps, parse_peaks
from scmrec.features.links._activity import gene_regions


@pytest.fixture
def places(tmp_path):
    def read(name, *lines):
        fields = (
            line if isinstance(line, str) else "{}\ts\t{}\t{}\t{}\t.\t+\t.\t{}".format(*line)
            for line in lines
        )
        (tmp_path / name).write_text("\n".join(fields) + "\n")
        return set(read_genes(tmp_path / name)[["name", "chrom", "start", "end"]].itertuples(index=False))

    return read


def exon(start, end, transcript, gene="A"):
    return "1", "exon", start, end, f'gene_id "{gene}"; transcript_id "{transcript}";'


@pytest.mark.parametrize(("second", "at"), [("T1", 90_000_000), ("T1_dup1", 90_000_000), ("T3", 50_000)])
def test_distant_copies_of_a_gene_stay_apart_and_its_transcripts_are_joined(places, second, at):
    lines = exon(11, 20, "T1"), exon(901, 1000, "T1"), exon(951, 2000, "T2"), exon(at + 1, at + 9, second)
    assert places("g.gtf", *lines) == {("A", "1", 10, 2000), ("A", "1", at, at + 9)}


def test_one_added_gene_line_hides_no_other_gene(places):
    added = ("GFP", "gene", 1, 720, 'gene_id "GFP";'), ("GFP", "exon", 1, 720, 'gene_id "GFP";')
    transcript = "1", "transcript", 11, 500, 'gene_id "B"; transcript_id "T";'
    found = places("g.gtf", transcript, exon(11, 20, "T", "B"), exon(601, 700, "U"), *added)
    assert found == {("B", "1", 10, 500), ("A", "1", 600, 700), ("GFP", "GFP", 0, 720)}


def test_a_hash_within_a_line_of_gff3_is_text_and_parts_of_a_gene_are_no_genes(places):
    found = places(
        "g.gff3",
        "##gff-version 3",
        "#1\ts\tgene\t1\t5\t.\t+\t.\tName=Dropped",
        ("1", "mRNA", 11, 90, "ID=t1;Parent=g1;Name=A-201"),
        ("1", "gene", 11, 99, "ID=g1;Note=clone #4;Name=A#1%2C2"),
        "###",
        ("2", "mRNA", 1, 9, "ID=t2;Name=B"),
        ("1", "exon", 11, 20, "Parent=t1,t0;Name=E1"),
        "##FASTA",
        ">1",
        "ACGT",
    )
    assert found == {("A#1,2", "1", 10, 99), ("g1", "1", 10, 99), ("B", "2", 0, 9), ("t2", "2", 0, 9)}


def test_a_comment_may_end_a_line_of_gtf(places):
    lines = ("1", "gene", 11, 20, 'gene_id "A"; # a note'), ("1", "gene", 31, 40, 'gene_id "B"; #another')
    assert places("g.gtf", *lines) == {("A", "1", 10, 20), ("B", "1", 30, 40)}


@pytest.mark.parametrize(
    ("accession", "chromosome"),
    [("NC_000017.11", "chr17"), ("NC_000023.10", "X"), ("NC_000067.7", "chr1"), ("NC_012920.1", "chrM")],
)
def test_refseqs_accessions_are_chromosomes(accession, chromosome):
    peaks = parse_peaks(["chr2:1-9", f"{chromosome}:1-9", f"{accession}:1-9"])
    assert sorted(overlaps(peaks, peaks.iloc[[2]])[0]) == [1, 2]


def test_refseq_names_the_chromosomes_of_any_species_but_a_scaffold_is_none(places):
    found = places(
        "g.gff",
        ("NC_007112.7", "region", 1, 999, "ID=r1;chromosome=1;genome=chromosome"),
        ("NC_007112.7", "gene", 11, 20, "Name=a"),
        ("NW_1.1", "region", 1, 999, "ID=r2;chromosome=1;genome=genomic"),
        ("NW_1.1", "gene", 11, 20, "Name=b"),
    )
    assert found == {("a", "NC_007112.7", 10, 20), ("a", "1", 10, 20), ("b", "NW_1.1", 10, 20)}


def test_start_sites_get_a_window_and_bodies_a_promoter():
    peaks, names = parse_peaks(["chr7:5500000-5500500", "chr7:5531000-5531500"]), pd.Index(["ACTB", "none"])
    for interval, linked in (("chr7:5530599-5530601", [0, 1]), ("chr7:5527147-5530601", [1])):
        genes = intervals_in_var(pd.DataFrame({"interval": [interval, "NA"]}), names)
        assert sorted(overlaps(peaks, gene_regions(genes))[0]) == linked
