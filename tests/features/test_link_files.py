"""Peak names, gene annotations and tables of links, in the forms that people have them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scmrec.features.io._genes import intervals_in_var, read_genes
from scmrec.features.io._peaks import link_peaks, parse_peaks
from scmrec.features.links._activity import with_promoters
from scmrec.features.links._table import Lookup, read_links

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25)
contigs = st.sampled_from(["chr1", "X", "chrUn_KI270302v1", "chr1_KI270706v1_random", "GL000219.1", "2L"])
positions = st.integers(0, 3 * 10**9)

ROWS = [["Abc1", "chr1", "11", "20", "+"], ["Xyz", "chr2", "101", "3000", "-"]]
HEADER = ["gene", "chrom", "start", "end", "strand"]
CLEAN = {("Abc1", "chr1", 10, 20, 1), ("Xyz", "chr2", 100, 3000, -1)}
QUERY, REFERENCE = Lookup.of_names([pd.Index(["a", "b"])]), Lookup.of_names([pd.Index(["U", "V", "W"])])


def as_set(genes):
    return set(genes[["name", "chrom", "start", "end", "strand"]].itertuples(index=False, name=None))


@st.composite
def spreadsheets(draw, rows):
    """The bytes of these rows as a spreadsheet might save them."""
    mark, end = draw(st.sampled_from("\t;,")), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    quote, pad = draw(st.sampled_from(["", '"'])), draw(st.sampled_from(["", " "]))
    rows = [[draw(st.sampled_from([str.upper, str.title, str]))(cell) for cell in rows[0]], *rows[1:]]
    lines = [mark.join(quote + cell + pad + quote for cell in row) for row in rows]
    for filler in draw(st.lists(st.sampled_from(["", mark * (len(rows[0]) - 1)]), max_size=3)):
        lines.insert(draw(st.integers(0, len(lines))), filler)
    title = draw(st.sampled_from([[], ["Table 1, revised; final"], ["Genes" + mark * (len(rows[0]) - 1)]]))
    return end.join(title + lines).encode(draw(st.sampled_from(["utf-8", "utf-8-sig"])))


@seeded
@given(contigs, positions, positions, st.sampled_from([":-", "--", "__", "::", ".."]))
def test_a_peak_name_gives_back_its_interval(contig, first, second, marks):
    start, end = sorted([first, second])
    peaks = parse_peaks(["CD4", f"{contig}{marks[0]}{start}{marks[1]}{end}"])
    assert list(peaks.itertuples(name=None)) == [(1, contig, start, end)]


@seeded
@given(st.lists(st.text("chr1290:-_., ", max_size=30)))
def test_any_names_parse_to_valid_intervals(names):
    peaks = parse_peaks(names)
    assert ((peaks["start"] >= 0) & (peaks["start"] <= peaks["end"])).all()


def test_peak_overlaps_equal_brute_force():
    rng = np.random.default_rng(0)
    (c, s), (d, t) = rng.integers([[1], [0]], [[3], [60]], (2, 2, 40))
    ours = pd.Index([f"chr{k}:{at}-{at + 5}" for k, at in zip(c, s, strict=True)])
    theirs = pd.Index([f"{k}_{at}_{at + 3}" for k, at in zip(d, t, strict=True)])
    expected = (c[:, None] == d) & (s[:, None] < t + 3) & (t < s[:, None] + 5)
    np.testing.assert_array_equal(link_peaks(ours, theirs).toarray(), expected)


@seeded
@given(spreadsheets([HEADER, *ROWS]))
def test_a_gene_table_survives_a_spreadsheet(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "genes.csv"
    path.write_bytes(content)
    assert as_set(read_genes(path)) == CLEAN


@seeded
@given(spreadsheets([["protein", "gene", "weight"], ["A", "w", "0.5"], ["b", "U", "1"], ["c", "V", "1"]]))
def test_links_survive_a_spreadsheet(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "links.csv"
    path.write_bytes(content)
    links = read_links(path, QUERY, REFERENCE)
    assert links[["query", "reference", "weight"]].to_numpy().tolist() == [[0, 2, 0.5], [1, 0, 1]]


@pytest.mark.parametrize("zipped", ["", ".gz"])
@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".bed", "track name=x\nchr1\t10\t20\tAbc1\t0\t+\nchr2\t100\t3000\tXyz\t0\t-\n"),
        (".tsv", "".join("\t".join(row) + "\n" for row in [HEADER, *ROWS])),
        (
            ".gff3",
            "##gff\nchr1\ts\tgene\t11\t20\t.\t+\t.\tName=Abc1\n"
            "chr2\ts\tncRNA_gene\t101\t3000\t.\t-\t.\tName=Xyz",
        ),
        (
            ".gtf",
            'chr1\ts\texon\t11\t20\t.\t+\t.\tgene_id "Abc1";\n'
            'chr2\ts\texon\t101\t200\t.\t-\t.\tgene_id "Xyz";\n'
            'chr2\ts\texon\t2000\t3000\t.\t-\t.\tgene_id "Xyz";\n',
        ),
    ],
)
def test_every_format_gives_the_same_bases(tmp_path, suffix, text, zipped):
    path = tmp_path / f"genes{suffix}{zipped}"
    path.write_bytes(gzip.compress(text.encode()) if zipped else text.encode())
    assert as_set(read_genes(path)) == CLEAN


def test_frames_and_var_give_the_same_bases():
    table = pd.DataFrame(ROWS, columns=HEADER).astype({"start": float, "end": int})
    var = table.set_index("gene").assign(strand=[1, -1])
    assert as_set(read_genes(table)) == as_set(read_genes(var)) == CLEAN
    assert as_set(read_genes(table.assign(end=["2.0E+01", "3e+03"]))) == CLEAN
    ucsc = var.assign(start=var["start"] - 1).rename(columns={"start": "chromStart", "end": "chromEnd"})
    assert as_set(intervals_in_var(ucsc, var.index)) == CLEAN


@pytest.mark.parametrize(
    ("name", "gene", "place"),
    [
        ("gencode_v29_head.gtf.gz", "DDX11L1", (11868, 14409, 1)),
        ("gencode_v28_head.gff3", "WASH7P", (14403, 29570, -1)),
        ("ensembl_grch37_head.gtf.gz", "ENSG00000223972", (11868, 14412, 1)),
        ("ensembl_grch38_head.gtf", "DDX11L1", (11868, 14409, 1)),
        ("ensembl_108_OR4F5.gff3", "OR4F5", (65418, 71585, 1)),
        ("refseq_test.GRCh38.p14_genomic.RS_2023_03.gff", "BRCA1", (43044294, 43170327, -1)),
        ("hg19_chrY_300kb_genes.gtf", "PPP2R3B", (244667, 297690, -1)),
    ],
)
def test_published_annotations(data_folder, name, gene, place):
    genes = read_genes(data_folder / "annotation" / name)
    assert [row[2:] for row in as_set(genes) if row[0] == gene] == [place]


def test_the_promoter_lies_before_the_start():
    genes = with_promoters(pd.DataFrame({"start": 5000, "end": 6000, "strand": [1, -1, 0]}))
    assert genes[["start", "end"]].to_numpy().tolist() == [[3000, 6000], [5000, 8000], [3000, 8000]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("g.csv", b"gene;chrom;start;end\nA;1;11.869;14409", r"'11\.869' in row 2"),
        ("g.csv", b"gene,chrom,start,end\nA,1,1.2E+07,14409", "written out in full"),
        ("g.tsv", b"A\tchr1\t1\t2", "columns headed gene, chrom"),
        ("g.tsv", "gene\tchrom".encode("utf-16"), "UTF-8"),
        ("g.tsv.gz", b"gene\tchrom", "gzipped"),
        ("g.bed", b"chr1\t1\t2", "without gene names"),
        ("g.gtf", b"gene,chrom,start,end", "no gene, transcript or exon"),
        ("g.gtf", b"", "no gene, transcript or exon"),
        ("g.tsv", b"\n\n", "is empty"),
    ],
)
def test_a_bad_annotation_is_refused_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read_genes(tmp_path / name)


def test_links_may_be_turned_and_have_decimal_commas():
    links = read_links(pd.DataFrame([["U", "a", "0,25"], ["V", "b", None]]), QUERY, REFERENCE)
    assert links[["query", "reference", "weight"]].to_numpy().tolist() == [[0, 0, 0.25], [1, 1, 1]]


def test_the_weights_are_known_by_their_heading():
    table = pd.DataFrame({"Weight": [1, 4], "from": ["a", "b"], "to": ["U", "V"], "distance": [9, 9]})
    assert read_links(table, QUERY, REFERENCE)["weight"].tolist() == [0.25, 1]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["a", "U", "1,000"]], "plain number"),
        ([["a", "U", "1"], ["b", "V", "high"]], "'high' in row 1"),
        ([["x", "U"]], "names a feature of each side"),
        ([["a"]], "1 columns"),
    ],
)
def test_bad_links_are_refused_with_their_cause(rows, cause):
    with pytest.raises(ValueError, match=cause):
        read_links(pd.DataFrame(rows), QUERY, REFERENCE)
